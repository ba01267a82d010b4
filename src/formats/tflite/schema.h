#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "formats/model.h"
#include "graph/tensor.h"
#include "ops/window.h"

// The parts of a TFLite model that Ferrule uses, as plain data.

namespace ferrule::tflite {

using Bytes = std::span<const std::byte>;

enum class StoredType : uint8_t {
  kFloat32 = 0,
  kFloat16 = 1,
  kInt32 = 2,
  kUint8 = 3,
  kInt64 = 4,
  kString = 5,
  kBool = 6,
  kInt16 = 7,
  kComplex64 = 8,
  kInt8 = 9,
  kFloat64 = 10,
  kUint64 = 12,
  kResource = 13,
  kUint32 = 15,
  kUint16 = 16,
  kInt4 = 17,
  kInt2 = 19,
  kUint4 = 20,
};

/// Which elements a sparse tensor stores, as a tree with one level for each axis. Some axes are cut
/// into blocks, and the axes within a block follow the tensor's own.
struct Sparsity {
  struct Level {
    bool compressed = false;
    int64_t extent = 0;  ///< If it is not compressed.
    Shape segments;      ///< Parent i has the `indices` from `segments[i]` to `segments[i + 1]`.
    Shape indices;
  };

  Shape order;    ///< The axis of each level.
  Shape blocked;  ///< The tensor's axis for each axis of a block.
  std::vector<Level> levels;
};

/// Quantization with a scale for each block of elements, which other tensors hold.
struct Blocks {
  struct Numbers {
    StoredType type{};
    Bytes data;
  };

  Shape shape;  ///< Of a block. It spans one index of any leading axes that this leaves out.
  Numbers scales;
  Numbers zero_points;  ///< Empty for zeros.
};

/// The graph has no complex numbers, so the bits of each travel as one of these.
inline constexpr DType kComplexBits = DType::kI64;

struct TensorInfo {
  std::string name;
  StoredType type{};
  Shape shape;
  Shape signature;  ///< Empty, or the shape with -1 where it is open.
  std::vector<float> scales;
  std::vector<int64_t> zero_points;
  int quantized_axis = 0;
  bool custom_quantization = false;
  std::optional<Blocks> blocks;
  std::optional<Sparsity> sparsity;
  bool variable = false;
  /// Complex, and only ever made, moved or taken apart by operators that know it for that.
  bool contained = false;
  Bytes data;  ///< Empty unless it is a constant.

  /// For a tensor that is not constant. Throws if the way it is stored is not supported.
  Element element() const;

  /// A constant's elements, in place within `owner` if they are stored plainly. Sparse ones become
  /// dense, narrow integers become bytes, and blocks become float32. Throws if there is no data.
  Tensor load(const std::shared_ptr<const void>& owner) const;
};

/// Throws if it has no counterpart.
DType dtype_of(StoredType type);

/// The builtin options of all operators. Each uses a few, and leaves the others at zero.
struct Options {
  uint8_t activation = 0;  ///< TFLite's ActivationFunctionType.
  Window window;           ///< Without padding, and for a convolution without its size.
  Slide depth;             ///< The first axis of a window over a volume.
  bool pad_same = false;
  bool shuffled_weights = false;
  bool keep_dims = false;
  bool transpose_a = false;
  bool transpose_b = false;
  bool align_corners = false;
  bool half_pixel_centers = false;
  bool approximate = false;
  bool symmetric = false;
  bool exclusive = false;
  bool reverse = false;
  int32_t axis = 0;
  int32_t batch_dims = 0;  ///< Or REVERSE_SEQUENCE's batch axis.
  int32_t block_size = 0;
  float factor = 0;  ///< SOFTMAX's beta, LEAKY_RELU's alpha.
  Shape dims;        ///< RESHAPE's shape, SQUEEZE's axes.

  std::vector<float> bounds;  ///< BUCKETIZE's boundaries, FAKE_QUANT's least and greatest.

  // FAKE_QUANT.
  int32_t bits = 0;
  bool narrow_range = false;

  // LOCAL_RESPONSE_NORMALIZATION, whose alpha is `factor`.
  int32_t radius = 0;
  float bias = 0;
  float exponent = 0;

  // Recurrent operators.
  uint8_t cell_activation = 0;
  float cell_clip = 0;
  float projection_clip = 0;
  float hidden_scale = 0;  ///< Of what an integer LSTM projects.
  int32_t rank = 0;        ///< SVDF's filters for each output.
  bool basic_kernel = false;
  bool merge_outputs = false;
  bool time_major = false;

  Bytes custom;  ///< A custom operator's options, in a format of its own choosing.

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
  using Names = std::multimap<int32_t, std::string>;

  std::string name;
  size_t subgraph = 0;
  Names inputs;
  Names outputs;
};

struct ModelInfo {
  std::vector<SubgraphInfo> subgraphs;  ///< At least one.
  std::vector<SignatureInfo> signatures;
  std::map<std::string, std::string> metadata;
};

/// The result refers to `bytes` and `data`. Throws if it is damaged.
ModelInfo parse(Bytes bytes, const ExternalData& data = {});

/// "CONV_2D" for 3.
std::string builtin_name(int32_t code);

}  // namespace ferrule::tflite
