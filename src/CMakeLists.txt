if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR
   NOT EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/platform/${CMAKE_SYSTEM_PROCESSOR})
    message(FATAL_ERROR "Tenure does not run on ${CMAKE_SYSTEM_NAME} ${CMAKE_SYSTEM_PROCESSOR}")
endif()
find_package(Threads REQUIRED)

# For all code that uses the headers in this folder.
add_library(tenure_internals INTERFACE)
target_include_directories(tenure_internals INTERFACE . ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(tenure_internals INTERFACE _GNU_SOURCE)
# A signal handler and a stopped world must not enter the loader, for a thread-local or for a symbol.
target_compile_options(tenure_internals INTERFACE
    -ftls-model=initial-exec -fno-plt -fno-semantic-interposition)
# An entry point tells by its return address whether its caller is interruptible, so it is never inlined.
target_compile_options(tenure_internals INTERFACE -fno-lto)
target_link_libraries(tenure_internals INTERFACE tenure_warnings)

file(GLOB sources CONFIGURE_DEPENDS */*.c platform/${CMAKE_SYSTEM_PROCESSOR}/*.c)
add_library(tenure_objects OBJECT ${sources})
set_target_properties(tenure_objects PROPERTIES
    POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
target_link_libraries(tenure_objects PRIVATE tenure_internals)

add_library(tenure_static STATIC $<TARGET_OBJECTS:tenure_objects>)
add_library(tenure_shared SHARED $<TARGET_OBJECTS:tenure_objects>)
foreach(library tenure_static tenure_shared)
    set_target_properties(${library} PROPERTIES OUTPUT_NAME tenure)
    target_include_directories(${library} PUBLIC ${PROJECT_SOURCE_DIR}/include)
    target_link_libraries(${library} PUBLIC Threads::Threads)
endforeach()
set_target_properties(tenure_shared PROPERTIES
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
target_link_options(tenure_shared PRIVATE LINKER:-z,now LINKER:-Bsymbolic-functions)

include(GNUInstallDirs)
install(TARGETS tenure_static tenure_shared)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/tenure TYPE INCLUDE)

# After a throw, ASan frees the fake frames below the next one that is made. Were that a handler's, on
# a signal stack at a higher address, it would free live ones. So the library makes none.
if(TENURE_SANITIZE MATCHES address)
    target_compile_options(tenure_internals INTERFACE
        $<IF:$<C_COMPILER_ID:GNU>,--param=asan-use-after-return=0,-fsanitize-address-use-after-return=never>)
endif()
