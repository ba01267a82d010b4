#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "formats/tflite/schema.h"

namespace ferrule::tflite {

/// What a model keeps between runs: named resources, and tensors that are marked as variables.
/// Every block takes them all after its inputs, and gives them all after its outputs.
struct Variables {
  /// Numbers those that `subgraphs` use.
  Variables(const ModelInfo& model, std::span<const size_t> subgraphs);

  size_t size() const { return initial.size(); }

  std::map<std::string, size_t> resources;
  std::map<const TensorInfo*, size_t> tensors;
  /// A resource has no elements until it is assigned.
  std::vector<Tensor> initial;
  std::vector<std::string> names;
};

}  // namespace ferrule::tflite
