find_library(TENURE_ZYDIS Zydis)
find_library(TENURE_LIBDW dw)
find_library(TENURE_LIBELF elf)
if(NOT TENURE_ZYDIS OR NOT TENURE_LIBDW OR NOT TENURE_LIBELF)
    message(STATUS "Zydis or libdw is not installed, so libtenure-stackmap and tenure-maps are left out")
    return()
endif()

# Reading a module, which the library and the tool share.
add_library(stackmap_analysis OBJECT
    analysis.c image.c markers.c sites.c unwind.c ${CMAKE_SYSTEM_PROCESSOR}/machine.c)
set_target_properties(stackmap_analysis PROPERTIES
    POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
target_include_directories(stackmap_analysis PUBLIC . ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(stackmap_analysis PUBLIC _GNU_SOURCE)
set(dependencies ${TENURE_ZYDIS} ${TENURE_LIBDW} ${TENURE_LIBELF})
target_link_libraries(stackmap_analysis PUBLIC ${dependencies} tenure_warnings)

include(GNUInstallDirs)
foreach(type static shared)
    string(TOUPPER ${type} keyword)
    add_library(tenure_stackmap_${type} ${keyword} source.c $<TARGET_OBJECTS:stackmap_analysis>)
    set_target_properties(tenure_stackmap_${type} PROPERTIES OUTPUT_NAME tenure-stackmap
        POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
    target_compile_definitions(tenure_stackmap_${type} PRIVATE _GNU_SOURCE)
    # A stopped world must not enter the loader for a symbol.
    target_compile_options(tenure_stackmap_${type} PRIVATE -fno-plt)
    target_link_libraries(tenure_stackmap_${type}
        PUBLIC tenure_${type} PRIVATE ${dependencies} $<BUILD_INTERFACE:tenure_warnings>)
    install(TARGETS tenure_stackmap_${type})
endforeach()
set_target_properties(tenure_stackmap_shared PROPERTIES
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})

add_subdirectory(${PROJECT_SOURCE_DIR}/tools/maps ${PROJECT_BINARY_DIR}/tools/maps)
