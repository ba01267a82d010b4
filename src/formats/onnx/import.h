#pragma once

#include <memory>
#include <vector>

#include "formats/block.h"
#include "formats/onnx/proto.h"

namespace ferrule::onnx {

/// The inputs that a caller must give.
std::vector<std::string_view> input_names(const GraphProto& graph);

/// Without its index. A node with no name goes by its first output.
Layer layer_of(const NodeProto& node);

/// The graph's own layers, and then those of its subgraphs.
std::vector<Layer> layers_of(const GraphProto& graph);

/// The main graph of `model`, which must outlive the result, and whose bytes `owner` keeps alive.
std::shared_ptr<const Block> import_graph(const ModelProto& model,
                                          const std::shared_ptr<const void>& owner);

}  // namespace ferrule::onnx
