#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "graph/tensor.h"

// The parts of an ONNX model that Ferrule uses, as plain data. Views refer to the file.

namespace ferrule::onnx {

/// From ONNX's TensorProto.DataType. Throws if it is not supported.
DType dtype_of(int64_t data_type);

inline constexpr int64_t kFloat16 = 10;
inline constexpr int64_t kBfloat16 = 16;

/// Integers of less than a byte, which only constants and quantization may have.
struct Packing {
  int bits = 4;
  bool is_signed = false;

  /// What holds one of them once it is loaded.
  DType dtype() const { return is_signed ? DType::kI8 : DType::kU8; }
};

std::optional<Packing> packing_of(int64_t data_type);

struct TensorProto {
  std::string_view name;
  int64_t data_type = 0;
  Shape shape;
  /// The elements: either their bytes, or one integer for each.
  std::string_view bytes;
  std::vector<int64_t> integers;
  /// Where the bytes are, until they have been read: "location", "offset" and "length".
  std::map<std::string_view, std::string_view> external;
  /// Of a sparse tensor, whose elements above are a list of `shape`: their places in `dense_shape`.
  std::shared_ptr<const TensorProto> indices;
  Shape dense_shape;

  /// Refers to `bytes` where it can, which `owner` keeps alive. Widens bfloat16 to float32 and
  /// packed integers to bytes.
  Tensor load(const std::shared_ptr<const void>& owner) const;
};

struct GraphProto;

/// A single number is a list of one.
struct AttributeProto {
  /// Some of ONNX's AttributeType.
  enum class Type : uint8_t {
    kFloat = 1,
    kInt = 2,
    kString = 3,
    kTensor = 4,
    kFloats = 6,
    kInts = 7,
    kStrings = 8
  };

  std::string_view name;
  std::vector<int64_t> integers;
  std::vector<float> reals;
  std::string_view text;
  std::vector<std::string_view> texts;
  std::optional<TensorProto> tensor;
  std::vector<GraphProto> graphs;
  /// Within a function: the attribute of the call that gives this one its value.
  std::string_view reference;
  Type type{};
};

struct NodeProto {
  std::string_view name;
  std::string op;  ///< "Conv", or with another domain than ONNX's, "com.microsoft:QLinearAdd".
  /// An optional input or output that is left out has an empty name.
  std::vector<std::string_view> inputs;
  std::vector<std::string_view> outputs;
  std::vector<AttributeProto> attributes;
  std::string_view overload;  ///< Tells functions of one name apart.
};

struct ValueInfoProto {
  std::string_view name;
  int64_t data_type = 0;       ///< 0 unless it is declared as a tensor.
  std::optional<Shape> shape;  ///< kUnbound where an extent is open.
};

struct GraphProto {
  std::vector<NodeProto> nodes;
  std::map<std::string_view, TensorProto> initializers;
  std::vector<ValueInfoProto> inputs;
  std::vector<ValueInfoProto> outputs;
};

struct FunctionProto {
  /// A call with the names of the parameters, and the attributes' defaults.
  NodeProto prototype;
  std::vector<NodeProto> nodes;
};

struct ModelProto {
  int64_t opset = 0;  ///< Of ONNX's own domain.
  GraphProto graph;
  std::vector<FunctionProto> functions;
  std::map<std::string, std::string> metadata;
};

/// NodeProto::op for an operator of `domain`.
std::string qualified(std::string_view domain, std::string_view op);

/// Throws if the file is damaged.
ModelProto parse(std::string_view file);

/// The file for `graph`, which has no subgraphs, or sparse or listed elements. Its inputs and
/// outputs get no shapes.
std::string write(const GraphProto& graph, int64_t opset);

}  // namespace ferrule::onnx
