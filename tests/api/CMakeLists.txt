if(NOT FERRULE_TOOLS)
  return()
endif()

add_library(ferrule_api_models STATIC models.cc)
target_include_directories(ferrule_api_models
  PUBLIC ${PROJECT_SOURCE_DIR}/tests ${PROJECT_SOURCE_DIR}/include)
target_include_directories(ferrule_api_models SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})

ferrule_test(api SOURCES api_test.cc buffers_test.cc process_test.cc USES api_models shared)
ferrule_test(concurrency SOURCES concurrency_test.cc USES api_models shared)
# Linked statically, so that it can stand between the library and posix_memalign.
ferrule_test(allocation SOURCES allocation_test.cc USES api api_models)
target_link_options(allocation_test PRIVATE LINKER:--wrap=posix_memalign)
