ferrule_plugin(ferrule_delegate
  SOURCES builtin_data.cc delegate.cc entry_points.cc kernel.cc subgraph.cc writer.cc)
target_sources(ferrule_delegate PUBLIC FILE_SET HEADERS
  BASE_DIRS ${PROJECT_SOURCE_DIR}/include
  FILES ${PROJECT_SOURCE_DIR}/include/ferrule/delegate.h)
set_target_properties(ferrule_delegate PROPERTIES EXPORT_NAME delegate)
