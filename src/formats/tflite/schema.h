#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "graph/element.h"
#include "ops/window.h"

// The parts of a TFLite model that Ferrule uses, as plain data.

namespace ferrule::tflite {

struct TensorInfo {
  std::string name;
  uint8_t type = 0;  ///< TFLite's TensorType.
  Shape shape;
  Shape signature;  ///< Empty, or the shape with -1 where it is open.
  std::vector<float> scales;
  std::vector<int64_t> zero_points;
  int quantized_axis = 0;
  bool blockwise = false;  ///< Or any other scheme than one scale for a tensor or a channel.
  bool sparse = false;
  bool variable = false;
  std::span<const std::byte> data;  ///< Empty unless it is a constant.

  /// Throws if the way it is stored is not supported.
  Element element() const;
};

/// The builtin options of all operators. Each uses a few, and leaves the others at zero.
struct Options {
  uint8_t activation = 0;  ///< TFLite's ActivationFunctionType.
  Window window;           ///< Without padding, and for a convolution without its size.
  bool pad_same = false;
  bool shuffled_weights = false;
  bool keep_dims = false;
  bool transpose_a = false;
  bool transpose_b = false;
  bool align_corners = false;
  bool half_pixel_centers = false;
  bool approximate = false;
  bool symmetric = false;
  int32_t axis = 0;
  int32_t batch_dims = 0;
  int32_t block_size = 0;
  float factor = 0;  ///< SOFTMAX's beta, LEAKY_RELU's alpha.
  Shape dims;        ///< RESHAPE's shape, SQUEEZE's axes.

  Shape subgraphs;       ///< IF's branches, WHILE's condition and body, or what is called.
  std::string variable;  ///< VAR_HANDLE's container and name.

  // STRIDED_SLICE. Bit i of a mask applies to entry i of the lists.
  uint32_t begin_mask = 0;
  uint32_t end_mask = 0;
  uint32_t ellipsis_mask = 0;
  uint32_t new_axis_mask = 0;
  uint32_t shrink_mask = 0;
  bool end_is_offset = false;
};

/// In place of a tensor's index, for an optional input that is left out.
inline constexpr int32_t kOmitted = -1;

struct OperatorInfo {
  std::string op;  ///< "CONV_2D", or "CUSTOM:" and the custom code.
  std::vector<int32_t> inputs;
  std::vector<int32_t> outputs;
  Options options;
};

/// Its indices are those of `tensors`, each of which has one source at most.
struct SubgraphInfo {
  std::vector<TensorInfo> tensors;
  std::vector<OperatorInfo> operators;
  std::vector<int32_t> inputs;
  std::vector<int32_t> outputs;
};

/// A subgraph as an entry point, with names for its tensors.
struct SignatureInfo {
  std::string name;
  size_t subgraph = 0;
  std::map<int32_t, std::string> names;
};

struct ModelInfo {
  std::vector<SubgraphInfo> subgraphs;  ///< At least one.
  std::vector<SignatureInfo> signatures;
  std::map<std::string, std::string> metadata;
};

/// The result refers to `bytes`. Throws if it is damaged.
ModelInfo parse(std::span<const std::byte> bytes);

/// "CONV_2D" for 3.
std::string builtin_name(int32_t code);

}  // namespace ferrule::tflite
