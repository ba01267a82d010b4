ferrule_module(api
  SOURCES call.cc loans.cc model.cc options.cc placement.cc ports.cc session.cc tensors.cc
  USES engine json)
target_include_directories(ferrule_api PUBLIC ${PROJECT_SOURCE_DIR}/include)
set_source_files_properties(call.cc
  PROPERTIES COMPILE_DEFINITIONS FERRULE_VERSION="${PROJECT_VERSION}")

# libferrule.so. SOVERSION changes only when ferrule.h breaks its promise of compatibility.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
add_library(ferrule_shared SHARED $<TARGET_OBJECTS:ferrule_api>)
target_link_libraries(ferrule_shared PRIVATE ferrule_api)
target_link_options(ferrule_shared
  PRIVATE LINKER:--version-script=${exports},--as-needed,--no-undefined)
target_sources(ferrule_shared PUBLIC FILE_SET HEADERS
  BASE_DIRS ${PROJECT_SOURCE_DIR}/include
  FILES ${PROJECT_SOURCE_DIR}/include/ferrule/ferrule.h
        ${PROJECT_SOURCE_DIR}/include/ferrule/ferrule.hpp)
set_target_properties(ferrule_shared PROPERTIES
  OUTPUT_NAME ferrule
  EXPORT_NAME ferrule
  VERSION ${PROJECT_VERSION}
  SOVERSION 0
  LINK_DEPENDS ${exports})
