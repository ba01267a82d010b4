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

struct TensorProto {
  std::string_view name;
  int64_t data_type = 0;
  Shape shape;
  /// The elements: either their bytes, or one integer for each.
  std::string_view bytes;
  std::vector<int64_t> integers;
  bool external = false;

  /// Refers to `bytes` where it can, which `owner` keeps alive.
  Tensor load(const std::shared_ptr<const void>& owner) const;
};

/// A single number is a list of one.
struct AttributeProto {
  std::string_view name;
  std::vector<int64_t> integers;
  std::vector<float> reals;
  std::string_view text;
  std::optional<TensorProto> tensor;
};

struct NodeProto {
  std::string_view name;
  std::string op;  ///< "Conv", or with another domain than ONNX's, "com.microsoft:QLinearAdd".
  /// An optional input or output that is left out has an empty name.
  std::vector<std::string_view> inputs;
  std::vector<std::string_view> outputs;
  std::vector<AttributeProto> attributes;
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
  bool has_sparse_initializers = false;
};

struct ModelProto {
  int64_t opset = 0;  ///< Of ONNX's own domain.
  GraphProto graph;
  std::map<std::string, std::string> metadata;
};

/// Throws if the file is damaged.
ModelProto parse(std::string_view file);

}  // namespace ferrule::onnx
