#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "graph/recipe.h"

namespace ferrule {

/// "yolov5, yolov8, ...", for messages.
std::string preset_names();

std::optional<Recipe> builtin_preset(std::string_view name);

// As a preset file spells them.
std::string_view name_of(HeadKind head);
std::string_view name_of(ImageFit fit);

/// "letterbox, RGB in [0, 1], yolov8 decoder, 80 labels".
std::string describe(const Recipe& recipe);

/// Reads a preset file, as docs/presets.md describes it. Errors give the line and the cause.
Recipe parse_preset(std::string_view toml);

}  // namespace ferrule
