#pragma once

#include <map>
#include <memory>
#include <string_view>

#include "formats/block.h"
#include "formats/onnx/translation.h"

namespace ferrule::onnx {

struct Subgraph {
  const GraphProto* proto = nullptr;
  /// Its parameters are its own inputs, and then all that the node captures.
  std::shared_ptr<const Block> block;
};

/// By the names of their attributes.
using Subgraphs = std::map<std::string_view, Subgraph>;

/// An operator that has subgraphs. Its operands are the node's inputs, and then its captures.
using ControlFlow = Mapping<Results(const NodeProto&, Translation&, const Subgraphs&)>;

const std::map<std::string_view, ControlFlow>& control_flow_mappings();

}  // namespace ferrule::onnx
