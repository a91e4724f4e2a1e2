# libgc.so.1, in a folder of its own so that it never shadows the system's.
find_path(TENURE_LIBGC_HEADERS gc/gc_disclaim.h)
if(NOT TENURE_LIBGC_HEADERS)
    message(STATUS "libgc's headers are not installed, so libgc.so.1 and tenure-run are left out")
    return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(tenure_libgc SHARED ${sources} $<TARGET_OBJECTS:tenure_objects>)
set_target_properties(tenure_libgc PROPERTIES
    OUTPUT_NAME gc SOVERSION 1 C_VISIBILITY_PRESET hidden
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/tenure
    LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_include_directories(tenure_libgc SYSTEM PRIVATE ${TENURE_LIBGC_HEADERS})
find_package(Threads REQUIRED)
target_link_libraries(tenure_libgc PRIVATE tenure_internals Threads::Threads ${CMAKE_DL_LIBS})
# Its variables stay preemptible: a client may have copies of its own. Its threads outlive a dlclose.
target_link_options(tenure_libgc PRIVATE LINKER:-z,now,-z,nodelete LINKER:-Bsymbolic-functions
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

include(GNUInstallDirs)
install(TARGETS tenure_libgc LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/tenure NAMELINK_SKIP)

set(library_folder ../lib/tenure)
configure_file(tenure-run.sh ${PROJECT_BINARY_DIR}/bin/tenure-run @ONLY)
file(RELATIVE_PATH library_folder ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/tenure)
configure_file(tenure-run.sh tenure-run @ONLY)
install(PROGRAMS ${CMAKE_CURRENT_BINARY_DIR}/tenure-run TYPE BIN)
