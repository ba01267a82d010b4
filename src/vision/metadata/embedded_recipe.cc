#include "vision/metadata/embedded_recipe.h"

#include "base/error.h"

namespace ferrule {

std::optional<EmbeddedRecipe> embedded_recipe(const Model& model) {
  return with_context("its metadata", [&] {
    // Ultralytics writes TFLite's kind too, with its own dictionary posing as the labels.
    const std::optional<EmbeddedRecipe> recipe = ultralytics_recipe(model);
    return recipe || model.format() != "tflite" ? recipe : tflite_recipe(model);
  });
}

}  // namespace ferrule
