find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)
find_path(FLATBUFFERS_INCLUDE_DIR flatbuffers/flatbuffers.h REQUIRED)

ferrule_module(formats
  SOURCES assembler.cc block.cc composite_indexing.cc composite_math.cc composite_movement.cc
          composite_recurrent.cc composite_signal.cc composite_volume.cc control_flow.cc importer.cc
          model.cc survey.cc
          onnx/activations.cc onnx/arithmetic.cc onnx/attention.cc onnx/constants.cc
          onnx/control_flow.cc onnx/convolution.cc onnx/einsum.cc onnx/embedding.cc
          onnx/external_data.cc onnx/functions.cc onnx/import.cc onnx/indexing.cc onnx/integer.cc
          onnx/model.cc onnx/movement.cc onnx/narrow_types.cc onnx/normalization.cc onnx/parse.cc
          onnx/pooling.cc onnx/products.cc onnx/proto.cc onnx/quantized.cc onnx/recurrent.cc
          onnx/reduction.cc onnx/resize.cc onnx/sampling.cc onnx/scaling.cc onnx/selection.cc
          onnx/signal.cc onnx/spatial.cc onnx/translation.cc onnx/write.cc
          tflite/arithmetic.cc tflite/audio.cc tflite/detection.cc tflite/flatbuffer.cc
          tflite/flexbuffer.cc tflite/image.cc tflite/import.cc tflite/indexing.cc
          tflite/landmarks.cc tflite/logic.cc tflite/mediapipe.cc tflite/model.cc tflite/movement.cc
          tflite/options.cc tflite/parse.cc tflite/recurrent.cc tflite/schema.cc tflite/selection.cc
          tflite/tensors.cc tflite/translation.cc tflite/variables.cc
  USES ops)
target_include_directories(ferrule_formats SYSTEM PUBLIC ${PROTOZERO_INCLUDE_DIR}
                           ${FLATBUFFERS_INCLUDE_DIR})

add_subdirectory(npy)
