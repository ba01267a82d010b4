find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)
find_path(FLATBUFFERS_INCLUDE_DIR flatbuffers/flatbuffers.h REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cc onnx/*.cc tflite/*.cc)
ferrule_module(formats
  SOURCES ${sources}
  USES ops)
target_include_directories(ferrule_formats SYSTEM PUBLIC ${PROTOZERO_INCLUDE_DIR}
                           ${FLATBUFFERS_INCLUDE_DIR})

add_subdirectory(npy)
