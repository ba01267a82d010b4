#pragma once

#include <yaml-cpp/yaml.h>

#include <filesystem>
#include <string_view>

#include "vision/labels.h"

namespace ferrule {

/// By its extension.
bool is_yaml(const std::filesystem::path& path);

/// Reads YAML, and so also JSON and the dictionaries that Python prints. Errors give the line.
YAML::Node parse_yaml(std::string_view text);

/// The value of `key`; a null one, if it has none or `map` is no map.
YAML::Node member(const YAML::Node& map, std::string_view key);

/// Class names from a list, or from a map with the keys 0 to N - 1.
Labels labels_in(const YAML::Node& names);

}  // namespace ferrule
