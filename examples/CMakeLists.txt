add_executable(first first.c)
target_link_libraries(first PRIVATE tenure_shared tenure_warnings)

add_executable(threads threads.c)
target_link_libraries(threads PRIVATE tenure_static tenure_warnings)

find_library(TENURE_LIBGC NAMES libgc.a gc)
if(TENURE_LIBGC AND PROJECT_IS_TOP_LEVEL)
    add_executable(threads-on-libgc threads.c)
    target_compile_definitions(threads-on-libgc PRIVATE ON_LIBGC)
    target_link_libraries(threads-on-libgc PRIVATE ${TENURE_LIBGC} tenure_warnings)
endif()

find_library(TENURE_HTTP_PARSER http_parser)
if(TENURE_HTTP_PARSER)
    add_executable(server server.c)
    target_link_libraries(server PRIVATE tenure_static ${TENURE_HTTP_PARSER} tenure_warnings)
endif()

if(TARGET tenure_stackmap_shared)
    add_executable(interpreter interpreter.c)
    target_link_libraries(interpreter PRIVATE tenure_stackmap_shared tenure_warnings)
endif()
