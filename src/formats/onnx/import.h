#pragma once

#include <memory>
#include <span>
#include <vector>

#include "formats/model.h"
#include "formats/onnx/proto.h"

namespace ferrule::onnx {

std::vector<Layer> layers_of(const GraphProto& graph);

/// Builds the graph of `model`, whose bytes `owner` keeps alive.
Graph import_graph(const ModelProto& model, const std::shared_ptr<const void>& owner,
                   std::span<const InputSpec> specs, std::span<const Shape> shapes);

}  // namespace ferrule::onnx
