#pragma once

#include <optional>

#include "cli/commands.h"
#include "formats/model.h"
#include "graph/recipe.h"
#include "vision/image.h"

namespace ferrule::cli {

struct ChosenRecipe {
  Recipe recipe;
  std::optional<ImageSize> size;  ///< For an input whose sides are open.
};

/// That of `--preset`, with its gaps filled from the model's metadata, or else the metadata's; as
/// the flags amend it. Tells the user what came from the model. Throws if there is none.
ChosenRecipe choose_recipe(const Arguments& arguments, const Model& model);

}  // namespace ferrule::cli
