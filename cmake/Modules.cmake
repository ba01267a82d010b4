function(ferrule_add_folders)
  foreach(folder IN LISTS ARGN)
    add_subdirectory(src/${folder})
  endforeach()
endfunction()

# Builds the library ferrule_<name>. USES names other modules, which must be defined already, so
# that folders cannot depend on each other in a circle. LINKS names outside libraries.
function(ferrule_module name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES;LINKS")
  add_library(ferrule_${name} STATIC ${arg_SOURCES})
  target_include_directories(ferrule_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  foreach(module IN LISTS arg_USES)
    if(NOT TARGET ferrule_${module})
      message(FATAL_ERROR "${name} may not use ${module}, which comes after it")
    endif()
    target_link_libraries(ferrule_${name} PUBLIC ferrule_${module})
  endforeach()
  target_link_libraries(ferrule_${name} PUBLIC ${arg_LINKS})
endfunction()

# Builds lib<name>.so, for another runtime to load. It exports what its folder's exports.map lists,
# and is never unloaded, since a host may close it before it has freed all that it made.
function(ferrule_plugin name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES")
  set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  add_library(${name} SHARED ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ferrule_plugins)
  target_link_options(${name}
    PRIVATE LINKER:--version-script=${exports},--as-needed,--no-undefined,-z,nodelete)
  set_target_properties(${name} PROPERTIES LINK_DEPENDS ${exports})
endfunction()

# Builds the GoogleTest program <name>_test and registers it with CTest.
function(ferrule_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES;LINKS")
  list(TRANSFORM arg_USES PREPEND ferrule_)
  add_executable(${name}_test ${arg_SOURCES})
  target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name}_test PRIVATE ${arg_USES} ${arg_LINKS} GTest::gmock_main)
  add_test(NAME ${name} COMMAND ${name}_test)
endfunction()
