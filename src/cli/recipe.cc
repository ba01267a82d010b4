#include "cli/recipe.h"

#include <unistd.h>

#include "base/file.h"
#include "cli/console.h"
#include "cli/files.h"
#include "vision/labels.h"
#include "vision/lines.h"
#include "vision/metadata/embedded_recipe.h"
#include "vision/normalization.h"
#include "vision/preset.h"

namespace ferrule::cli {
namespace {

Recipe read_preset(const std::string& preset) {
  if (const std::optional<Recipe> builtin = builtin_preset(preset)) return *builtin;
  require(access(preset.c_str(), F_OK) == 0, "is neither a file nor one of the presets {}",
          preset_names());
  return parse_preset(read_file(preset, kMaxTextBytes).text());
}

ChosenRecipe from_metadata(const Model& model) {
  const std::string advice =
      fmt::format("images need --preset with one of {}, or a TOML file", preset_names());
  std::optional<EmbeddedRecipe> embedded;
  try {
    embedded = embedded_recipe(model);
  } catch (const Error& error) {
    fail("{}; so {}", error.what(), advice);
  }
  require(embedded.has_value(), "it holds no recipe, so {}", advice);
  print_note(fmt::format("going by the model's {} metadata: {}", embedded->source,
                         describe(embedded->recipe)));
  return {embedded->recipe, embedded->size};
}

ChosenRecipe completed(Recipe preset, const Model& model) {
  std::optional<EmbeddedRecipe> embedded;
  try {
    embedded = embedded_recipe(model);
  } catch (const Error& error) {
    print_note(fmt::format("ignoring {}", error.what()));
  }
  if (!embedded || task_of(embedded->recipe.head) != task_of(preset.head)) return {preset};

  const Recipe& own = embedded->recipe;
  if (preset.labels.empty()) preset.labels = own.labels;
  if (preset.head == HeadKind::kYoloV8 && own.head == HeadKind::kYoloEndToEnd)
    preset.head = own.head;
  if (!preset.normalization && own.normalization) {
    preset.normalization = own.normalization;
    print_note(fmt::format("feeding pixels {}, as the model's metadata says",
                           describe(*own.normalization)));
  }
  return {preset, embedded->size};
}

}  // namespace

ChosenRecipe choose_recipe(const Arguments& arguments, const Model& model) {
  const std::optional<std::string>& preset = arguments.preset;
  ChosenRecipe chosen =
      preset ? completed(blaming(*preset, [&] { return read_preset(*preset); }), model)
             : blaming(arguments.model, [&] { return from_metadata(model); });
  Recipe& recipe = chosen.recipe;
  if (const auto& path = arguments.labels) {
    recipe.labels = blaming(*path, [&] { return read_labels(*path); });
  }
  recipe.min_score = arguments.conf.value_or(recipe.min_score);
  recipe.max_iou = arguments.iou.value_or(recipe.max_iou);
  recipe.max_detections = arguments.max_detections.value_or(recipe.max_detections);
  return chosen;
}

}  // namespace ferrule::cli
