#include "cli/recipe.h"

#include <fmt/format.h>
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

constexpr const char* kPresetKey = "ferrule.preset";
constexpr const char* kLabelsKey = "ferrule.labels";

/// The name of a built-in preset, or the text of a file.
std::string read_preset(const std::string& preset) {
  if (builtin_preset(preset)) return preset;
  require(access(preset.c_str(), F_OK) == 0, "is neither a file nor one of the presets {}",
          preset_names());
  return std::string(read_file(preset, kMaxTextBytes).text());
}

Recipe recipe_of(std::string_view preset) {
  const std::optional<Recipe> builtin = builtin_preset(preset);
  return builtin ? *builtin : parse_preset(preset);
}

void take_compiled_labels(const Model& model, Recipe& recipe) {
  if (const auto labels = model.metadata().extract(kLabelsKey)) {
    recipe.labels = parse_labels(labels.mapped());
  }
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
  take_compiled_labels(model, embedded->recipe);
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

ChosenRecipe from_model(const Model& model) {
  const std::optional<Recipe> compiled = compiled_recipe(model);
  return compiled ? completed(*compiled, model) : from_metadata(model);
}

}  // namespace

std::map<std::string, std::string> recipe_as_metadata(const Arguments& arguments) {
  std::map<std::string, std::string> metadata;
  if (const auto& preset = arguments.preset) {
    blaming(*preset, [&] { recipe_of(metadata[kPresetKey] = read_preset(*preset)); });
  }
  if (const auto& path = arguments.labels) {
    const Labels labels = blaming(*path, [&] { return read_labels(*path); });
    metadata[kLabelsKey] = fmt::format("{}\n", fmt::join(labels, "\n"));
  }
  return metadata;
}

std::optional<Recipe> compiled_recipe(const Model& model) {
  const auto preset = model.metadata().extract(kPresetKey);
  if (!preset) return {};
  Recipe recipe = with_context("its preset", [&] { return recipe_of(preset.mapped()); });
  take_compiled_labels(model, recipe);
  return recipe;
}

ChosenRecipe choose_recipe(const Arguments& arguments, const Model& model) {
  const std::optional<std::string>& preset = arguments.preset;
  ChosenRecipe chosen =
      preset ? completed(blaming(*preset, [&] { return recipe_of(read_preset(*preset)); }), model)
             : blaming(arguments.model, [&] { return from_model(model); });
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
