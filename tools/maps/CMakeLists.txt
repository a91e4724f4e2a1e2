add_executable(tenure-maps main.c binary.c calls.c stale.c)
target_link_libraries(tenure-maps PRIVATE stackmap_analysis)
set_target_properties(tenure-maps PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
install(TARGETS tenure-maps)
