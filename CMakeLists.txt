cmake_minimum_required(VERSION 3.21)
project(tenure VERSION 0.1.0 LANGUAGES C)

option(TENURE_TESTS "Build the tests, which need cmocka" OFF)
option(TENURE_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(TENURE_BENCH "Build the benchmarks, which need libgc and mimalloc" OFF)
option(TENURE_WERROR "Treat warnings as errors" OFF)
set(TENURE_SANITIZE "" CACHE STRING "What to pass to -fsanitize=")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

add_library(tenure_warnings INTERFACE)
target_compile_options(tenure_warnings INTERFACE
    -Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wundef -Wwrite-strings -Wpointer-arith
    $<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes -Wmissing-prototypes>
    $<$<BOOL:${TENURE_WERROR}>:-Werror>)
if(TENURE_SANITIZE)
    add_compile_options(-fsanitize=${TENURE_SANITIZE} -fno-sanitize-recover=all)
    add_link_options(-fsanitize=${TENURE_SANITIZE})
    # clang would link its malloc into each program, which could then not be interruptible.
    if(CMAKE_C_COMPILER_ID STREQUAL "Clang")
        execute_process(COMMAND ${CMAKE_C_COMPILER} --print-runtime-dir
            OUTPUT_VARIABLE sanitizer_folder OUTPUT_STRIP_TRAILING_WHITESPACE)
        add_link_options(-shared-libsan LINKER:-rpath,${sanitizer_folder})
    endif()
endif()

add_subdirectory(src)
add_subdirectory(libs/libgc)
add_subdirectory(libs/stackmap)
if(TENURE_EXAMPLES)
    add_subdirectory(examples)
endif()
if(TENURE_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
if(TENURE_BENCH)
    add_subdirectory(bench)
endif()
