#include "cli/files.h"

#include <unistd.h>

#include "base/file.h"
#include "vision/labels.h"
#include "vision/lines.h"
#include "vision/preset.h"

namespace ferrule::cli {
namespace {

Recipe read_preset(const std::string& preset) {
  if (const std::optional<Recipe> builtin = builtin_preset(preset)) return *builtin;
  require(access(preset.c_str(), F_OK) == 0, "is neither a file nor one of the presets {}",
          preset_names());
  return parse_preset(read_file(preset, kMaxTextBytes).text());
}

}  // namespace

Image read_image(const std::string& path) {
  return blaming(path, [&] { return decode_image(read_file(path).bytes()); });
}

Recipe read_recipe(const Arguments& arguments) {
  require(arguments.preset.has_value(), "{}: images need --preset with one of {}, or a TOML file",
          arguments.model, preset_names());
  Recipe recipe = blaming(*arguments.preset, [&] { return read_preset(*arguments.preset); });
  if (const auto& path = arguments.labels) {
    recipe.labels =
        blaming(*path, [&] { return parse_labels(read_file(*path, kMaxTextBytes).text()); });
  }
  recipe.min_score = arguments.conf.value_or(recipe.min_score);
  recipe.max_iou = arguments.iou.value_or(recipe.max_iou);
  return recipe;
}

}  // namespace ferrule::cli
