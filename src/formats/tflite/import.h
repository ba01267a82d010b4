#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "formats/model.h"
#include "formats/tflite/schema.h"

namespace ferrule::tflite {

/// Operators that deal in subgraphs or variables, which the importer handles itself, with notes.
const std::map<std::string_view, std::string_view>& structural_operators();

/// The layers of subgraph `main`, and then those of the subgraphs that it can reach.
std::vector<Layer> layers_of(const ModelInfo& model, size_t main);

/// `model` must outlive the result, and `owner` keeps its bytes alive.
Entry import_entry(const ModelInfo& model, const std::shared_ptr<const void>& owner,
                   size_t subgraph);

/// Errors name the tensor.
Element element_of(const TensorInfo& tensor);

}  // namespace ferrule::tflite
