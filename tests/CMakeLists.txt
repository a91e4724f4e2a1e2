set(TENURE_TEST_TIMEOUT 400 CACHE STRING "Seconds after which a test program counts as hung")

find_package(PkgConfig REQUIRED)
pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

add_library(test_support STATIC support/support.c ${CMAKE_SYSTEM_PROCESSOR}/stepper.c)
target_include_directories(test_support PUBLIC support)
target_compile_definitions(test_support PUBLIC _GNU_SOURCE)
target_link_libraries(test_support PUBLIC tenure_static tenure_warnings PkgConfig::cmocka m)
# Stepping through the loader's first look-up of a symbol would take minutes.
target_link_options(test_support PUBLIC LINKER:-z,now)

file(GLOB sources CONFIGURE_DEPENDS test_*.c ${CMAKE_SYSTEM_PROCESSOR}/test_*.c)
foreach(source ${sources})
    get_filename_component(program ${source} NAME_WE)
    string(REPLACE "test_" "" name ${program})
    add_executable(${program} ${source})
    target_link_libraries(${program} PRIVATE test_support)
    add_test(NAME ${name} COMMAND ${program})
    set_tests_properties(${name} PROPERTIES
        TIMEOUT ${TENURE_TEST_TIMEOUT} ENVIRONMENT ASAN_OPTIONS=detect_stack_use_after_return=1)
endforeach()
target_link_options(test_tracing PRIVATE LINKER:--wrap=mmap)
target_link_options(test_limits PRIVATE
    LINKER:--wrap=mmap,--wrap=mremap,--wrap=mprotect,--wrap=pthread_create)
target_include_directories(test_limits PRIVATE ${PROJECT_SOURCE_DIR}/src)

target_include_directories(test_fiber_stepping PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_options(test_old_kernel PRIVATE LINKER:--wrap=madvise)
target_link_libraries(test_hosted PRIVATE uv)
target_compile_options(test_migration PRIVATE -O2 -fPIC -flto)
target_link_options(test_migration PRIVATE -O2 -flto)

file(GLOB models CONFIGURE_DEPENDS model/*.pml)
foreach(model ${models})
    get_filename_component(name ${model} NAME_WE)
    add_test(NAME model_${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/model/check.sh ${model})
    set_tests_properties(model_${name} PROPERTIES LABELS once)
endforeach()

if(TENURE_EXAMPLES)
    add_test(NAME example_first COMMAND first)
    set_tests_properties(example_first PROPERTIES PASS_REGULAR_EXPRESSION "^131071 nodes")
    add_test(NAME example_threads COMMAND threads)
    set_tests_properties(example_threads PROPERTIES PASS_REGULAR_EXPRESSION "checksum")
    add_test(NAME example_interpreter COMMAND interpreter)
    set_tests_properties(example_interpreter PROPERTIES
        ENVIRONMENT TENURE_STRESS=5000 PASS_REGULAR_EXPRESSION "\\(5 4 3 2 1\\)\n500500000\n")
    add_test(NAME example_server
        COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/server.py $<TARGET_FILE:server>)
endif()

enable_language(CXX)
add_executable(test_cxx test_cxx.cpp)
target_link_libraries(test_cxx PRIVATE tenure_shared tenure_warnings)
add_test(NAME cxx COMMAND test_cxx)

if(TARGET tenure_libgc)
    add_subdirectory(libgc)
endif()
if(TARGET tenure_stackmap_static)
    add_subdirectory(stackmap)
endif()
