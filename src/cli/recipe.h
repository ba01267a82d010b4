#pragma once

#include <map>
#include <optional>
#include <string>

#include "cli/commands.h"
#include "formats/model.h"
#include "graph/recipe.h"
#include "vision/image.h"

namespace ferrule::cli {

struct ChosenRecipe {
  Recipe recipe;
  std::optional<ImageSize> size;  ///< For an input whose sides are open.
};

/// That of `--preset` or of the preset that the model was compiled with, with its gaps filled from
/// the model's metadata, or else the metadata's; as the flags amend it. Tells the user what came
/// from the model. Throws if there is none.
ChosenRecipe choose_recipe(const Arguments& arguments, const Model& model);

/// `--preset` and `--labels`, as metadata for a file that Ferrule writes.
std::map<std::string, std::string> recipe_as_metadata(const Arguments& arguments);

/// The recipe of the preset and labels in such metadata, if it has a preset.
std::optional<Recipe> compiled_recipe(const Model& model);

}  // namespace ferrule::cli
