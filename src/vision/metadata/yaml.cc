#include "vision/metadata/yaml.h"

#include "base/error.h"
#include "vision/folder.h"
#include "vision/lines.h"

namespace ferrule {

bool is_yaml(const std::filesystem::path& path) {
  return extension_of(path) == ".yaml" || extension_of(path) == ".yml";
}

YAML::Node parse_yaml(std::string_view text) {
  constexpr size_t kMaxBytes = size_t{4} << 20;  // Nodes take some hundred times their text.
  require(text.size() <= kMaxBytes, "has {} bytes, over the limit of {}", text.size(), kMaxBytes);
  try {
    return YAML::Load(std::string(text));
  } catch (const YAML::Exception& error) {
    fail("line {}: {}", error.mark.line + 1, error.msg);
  }
}

YAML::Node member(const YAML::Node& map, std::string_view key) {
  if (!map.IsMap()) return {};
  for (const auto& entry : map) {
    if (entry.first.Scalar() == key) return entry.second;
  }
  return {};
}

Labels labels_in(const YAML::Node& names) {
  require(names.size() > 0, "'names' is not a list of class names");
  Labels labels(names.size());
  int64_t position = 0;
  int64_t bytes = 0;  // Aliases can repeat a long name.
  for (const auto& entry : names) {
    const auto id = names.IsMap() ? parse_index(entry.first.Scalar()) : position++;
    const std::string& name = names.IsMap() ? entry.second.Scalar() : entry.Scalar();
    require(id && *id < std::ssize(labels), "'names' does not name the classes from 0 to {}",
            labels.size() - 1);
    require((bytes += std::ssize(name)) <= kMaxTextBytes, "'names' is over the limit on text");
    labels[*id] = name;
  }
  return labels;
}

}  // namespace ferrule
