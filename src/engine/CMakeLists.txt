set(patterns base graph ops formats passes runtime backends engine)
list(TRANSFORM patterns PREPEND ${PROJECT_SOURCE_DIR}/src/)
list(TRANSFORM patterns APPEND /*.h OUTPUT_VARIABLE headers)
list(TRANSFORM patterns APPEND /*.cc)
file(GLOB_RECURSE planning_code CONFIGURE_DEPENDS ${headers} ${patterns})

set(identity ${CMAKE_CURRENT_BINARY_DIR}/build_identity.cc)
set(script ${PROJECT_SOURCE_DIR}/cmake/BuildIdentity.cmake)
set(write_identity ${CMAKE_COMMAND} -DOUTPUT=${identity}
    "-DPREFIX=${PROJECT_VERSION} ${CMAKE_SYSTEM_PROCESSOR}")
# Now as well, for tools that read the compilation database without building.
execute_process(COMMAND ${write_identity} "-DSOURCES=${planning_code}" -P ${script})
add_custom_command(OUTPUT ${identity}
  COMMAND ${write_identity} "-DSOURCES=${planning_code}" -P ${script}
  DEPENDS ${planning_code} ${script}
  VERBATIM)
set_source_files_properties(${identity} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

ferrule_module(engine
  SOURCES bundle.cc compiled_segment.cc container.cc executor.cc graph_archive.cc
          plan_cache.cc program.cc segment_compiler.cc session.cc tuner.cc ${identity}
  USES cpu formats reference runtime)
target_compile_definitions(ferrule_engine PRIVATE FERRULE_VERSION="${PROJECT_VERSION}")
