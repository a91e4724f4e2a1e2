# Two versions of a library whose frames differ, to be loaded in turn.
foreach(version 1 2)
    add_library(exact_plugin_${version} MODULE plugin.c)
    target_compile_definitions(exact_plugin_${version} PRIVATE VERSION=${version})
    target_include_directories(exact_plugin_${version} PRIVATE ${PROJECT_SOURCE_DIR}/include)
    target_link_libraries(exact_plugin_${version} PRIVATE tenure_warnings)
endforeach()

foreach(name exact exact_stepping root_stack)
    string(REPLACE root_stack exact source ${name})
    add_executable(test_${name} test_${source}.c)
    target_link_libraries(test_${name} PRIVATE test_support tenure_stackmap_static)
    add_dependencies(test_${name} exact_plugin_1 exact_plugin_2)
    add_test(NAME ${name} COMMAND test_${name} WORKING_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
    set_tests_properties(${name} PROPERTIES
        TIMEOUT ${TENURE_TEST_TIMEOUT} ENVIRONMENT ASAN_OPTIONS=detect_stack_use_after_return=1)
endforeach()
target_compile_definitions(test_root_stack PRIVATE TNR_ROOT_STACK)

# These bring their own compilers, so one build without sanitizers is enough for them.
if(NOT TENURE_SANITIZE)
    set(run python3 -B ${CMAKE_CURRENT_SOURCE_DIR})
    add_test(NAME maps_tool COMMAND ${run}/tool.py ${PROJECT_BINARY_DIR})
    add_test(NAME maps_matrix COMMAND ${run}/matrix.py ${PROJECT_BINARY_DIR})
    add_test(NAME maps_whole_matrix COMMAND ${run}/matrix.py ${PROJECT_BINARY_DIR} --whole
        CONFIGURATIONS full)
    set_tests_properties(maps_tool maps_matrix PROPERTIES LABELS once)
    set_tests_properties(maps_whole_matrix PROPERTIES LABELS full)
endif()
