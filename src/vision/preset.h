#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "graph/recipe.h"

namespace ferrule {

/// "yolov5, yolov8, ...", for messages.
std::string preset_names();

std::optional<Recipe> builtin_preset(std::string_view name);

/// Reads a preset file, as docs/commands.md describes it. Errors give the line and the cause.
Recipe parse_preset(std::string_view toml);

}  // namespace ferrule
