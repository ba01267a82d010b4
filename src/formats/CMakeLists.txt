find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)
find_path(FLATBUFFERS_INCLUDE_DIR flatbuffers/flatbuffers.h REQUIRED)

ferrule_module(formats
  SOURCES composite_math.cc composite_movement.cc importer.cc model.cc
          onnx/arithmetic.cc onnx/constants.cc onnx/image.cc onnx/import.cc onnx/model.cc
          onnx/movement.cc onnx/parse.cc onnx/proto.cc onnx/quantized.cc onnx/resize.cc
          onnx/translation.cc
          tflite/arithmetic.cc tflite/flatbuffer.cc tflite/image.cc tflite/model.cc
          tflite/movement.cc tflite/parse.cc tflite/schema.cc tflite/translation.cc
  USES ops)
target_include_directories(ferrule_formats SYSTEM PUBLIC ${PROTOZERO_INCLUDE_DIR}
                           ${FLATBUFFERS_INCLUDE_DIR})

add_subdirectory(npy)
