find_library(TENURE_SYSTEM_LIBGC gc REQUIRED)
set(run ${PROJECT_BINARY_DIR}/bin/tenure-run)

function(add_libgc_test name)
    add_test(NAME libgc_${name} ${ARGN})
    set_tests_properties(libgc_${name} PROPERTIES TIMEOUT ${TENURE_TEST_TIMEOUT})
endfunction()

add_library(libgc_test_support STATIC support.c)
target_compile_definitions(libgc_test_support PUBLIC _GNU_SOURCE)
target_link_libraries(libgc_test_support PUBLIC
    ${TENURE_SYSTEM_LIBGC} tenure_warnings PkgConfig::cmocka ${CMAKE_DL_LIBS})

file(GLOB sources CONFIGURE_DEPENDS test_*.c)
foreach(source ${sources})
    get_filename_component(program ${source} NAME_WE)
    string(REPLACE "test_" "" name ${program})
    add_executable(test_libgc_${name} ${source})
    target_link_libraries(test_libgc_${name} PRIVATE libgc_test_support)
    add_dependencies(test_libgc_${name} tenure_libgc)
    add_libgc_test(${name} COMMAND ${run} $<TARGET_FILE:test_libgc_${name}>)
    # This shows that the tests ask for no more than libgc gives.
    if(NOT TENURE_SANITIZE)
        add_libgc_test(${name}_on_libgc COMMAND test_libgc_${name})
    endif()
endforeach()

# A sanitized library cannot be loaded into a program that is not.
if(TENURE_SANITIZE)
    return()
endif()
add_executable(test_libgc_cxx test_cxx.cpp)
target_link_libraries(test_libgc_cxx PRIVATE gccpp ${TENURE_SYSTEM_LIBGC} tenure_warnings)
add_libgc_test(cxx COMMAND ${run} $<TARGET_FILE:test_libgc_cxx>)
add_libgc_test(symbols COMMAND
    ${CMAKE_CURRENT_SOURCE_DIR}/symbols.sh ${TENURE_SYSTEM_LIBGC} $<TARGET_FILE:tenure_libgc>)
foreach(client guile neko w3m)
    add_libgc_test(${client} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/clients.sh ${run} ${client})
endforeach()
foreach(client ecl crystal nix poke asymptote)
    add_libgc_test(${client} CONFIGURATIONS full
        COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/clients.sh ${run} ${client})
    set_tests_properties(libgc_${client} PROPERTIES LABELS full)
endforeach()
