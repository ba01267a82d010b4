#pragma once

#include <optional>
#include <string_view>

#include "formats/model.h"
#include "graph/recipe.h"
#include "vision/image.h"

namespace ferrule {

struct EmbeddedRecipe {
  std::string_view source;  ///< Whose kind of metadata it is from: "Ultralytics", "TFLite".
  Recipe recipe;
  std::optional<ImageSize> size;  ///< For an input whose sides are open.
};

/// The recipe in a model's metadata, if it has one. Throws if that is damaged, or is for a task
/// that has no decoder.
std::optional<EmbeddedRecipe> embedded_recipe(const Model& model);

// By source.
std::optional<EmbeddedRecipe> ultralytics_recipe(const Model& model);
std::optional<EmbeddedRecipe> tflite_recipe(const Model& model);

}  // namespace ferrule
