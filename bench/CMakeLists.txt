# The benchmarks written in C. run.py builds those in other languages.

find_package(Threads REQUIRED)

# Builds bench/<area>/<name> in the build folder. Peers and Tenure get the same flags.
function(add_benchmark area name)
  cmake_parse_arguments(PARSE_ARGV 2 ARG "" "" "SOURCES;LIBRARIES;DEFINITIONS")
  set(target bench-${area}-${name})
  add_executable(${target} ${ARG_SOURCES})
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${name}
    RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${area}
    C_STANDARD 11
    C_EXTENSIONS ON)
  target_compile_options(${target} PRIVATE -O2)
  target_compile_definitions(${target} PRIVATE ${ARG_DEFINITIONS})
  target_link_libraries(${target} PRIVATE ${ARG_LIBRARIES} tenure_warnings Threads::Threads)
endfunction()

# Defines the target peer_<name> if the library is installed. The static one is preferred because
# Tenure is linked statically, and so pays nothing for calls into a shared library.
function(find_peer name header library)
  find_path(TENURE_${name}_INCLUDE_DIR ${header})
  find_library(TENURE_${name}_LIBRARY NAMES lib${library}.a ${library})
  if(NOT TENURE_${name}_INCLUDE_DIR OR NOT TENURE_${name}_LIBRARY)
    message(STATUS "Benchmarks: ${name} is not installed, so its programs are left out")
    return()
  endif()
  add_library(peer_${name} INTERFACE)
  target_include_directories(peer_${name} SYSTEM INTERFACE ${TENURE_${name}_INCLUDE_DIR})
  target_link_libraries(peer_${name} INTERFACE ${TENURE_${name}_LIBRARY} ${CMAKE_DL_LIBS})
endfunction()

function(add_workloads manager)
  foreach(workload binary-trees gcbench live-tree churn splay strings dynamic)
    string(REPLACE "-" "_" source ${workload})
    add_benchmark(gc ${workload}-${manager}
      SOURCES gc/main.c gc/${source}.c
      DEFINITIONS MANAGER="managers/${manager}.h"
      LIBRARIES ${ARGN})
  endforeach()
  set(shared gc/main.c pause/stalls.c)
  add_benchmark(pause ring-${manager} SOURCES ${shared} pause/ring.c
    DEFINITIONS MANAGER="managers/${manager}.h" LIBRARIES ${ARGN})
  foreach(size 200 2000)
    add_benchmark(pause graph-${size}-${manager} SOURCES ${shared} pause/graph.c
      DEFINITIONS MANAGER="managers/${manager}.h" LIVE_MB=${size} LIBRARIES ${ARGN})
  endforeach()
endfunction()

add_benchmark(pause drop SOURCES pause/drop.c LIBRARIES tenure_static)
add_benchmark(tools measure SOURCES measure.c)

add_workloads(live)

add_workloads(tenure tenure_static)
add_benchmark(gc start-up-tenure SOURCES startup/main.c startup/tenure.c LIBRARIES tenure_static)

add_benchmark(threads tenure SOURCES threads/main.c threads/tenure.c LIBRARIES tenure_static)
add_benchmark(threads tenure-shared SOURCES threads/main.c threads/tenure.c LIBRARIES tenure_shared)
add_benchmark(threads pthreads SOURCES threads/main.c threads/pthreads.c)

add_benchmark(fibers tenure SOURCES fibers/tenure.c LIBRARIES tenure_static)
add_benchmark(fibers tenure-shared SOURCES fibers/tenure.c LIBRARIES tenure_shared)
find_peer(boost_context boost/context/fiber.hpp boost_context)
find_peer(boost_fiber boost/fiber/all.hpp boost_fiber)
if(TARGET peer_boost_fiber AND TARGET peer_boost_context)
  enable_language(CXX)
  add_benchmark(fibers boost SOURCES fibers/boost.cpp LIBRARIES peer_boost_fiber peer_boost_context)
endif()

if(TARGET tenure_stackmap_static)
  foreach(frames conservative shadow exact)
    string(TOUPPER ${frames} choice)
    add_benchmark(exact ${frames} SOURCES exact/calls.c
      DEFINITIONS FRAMES=${choice} LIBRARIES tenure_stackmap_static)
  endforeach()
  add_benchmark(exact walk SOURCES exact/walk.c LIBRARIES tenure_stackmap_static)
endif()

find_peer(libgc gc/gc.h gc)
if(TARGET peer_libgc)
  add_workloads(libgc peer_libgc)
  add_benchmark(threads libgc SOURCES threads/main.c threads/pthreads.c
    DEFINITIONS ON_LIBGC LIBRARIES peer_libgc)
  add_benchmark(gc start-up-libgc SOURCES startup/main.c startup/libgc.c LIBRARIES peer_libgc)
endif()

if(TARGET tenure_libgc)
  add_benchmark(clients malloc SOURCES clients/malloc.c LIBRARIES gc)
endif()

find_peer(mimalloc mimalloc.h mimalloc)
if(TARGET peer_mimalloc)
  add_workloads(mimalloc peer_mimalloc)
endif()
