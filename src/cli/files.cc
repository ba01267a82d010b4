#include "cli/files.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <map>
#include <system_error>

#include "base/file.h"
#include "vision/labels.h"
#include "vision/preset.h"

namespace ferrule::cli {
namespace {

namespace fs = std::filesystem;

Recipe read_preset(const std::string& preset) {
  if (const std::optional<Recipe> builtin = builtin_preset(preset)) return *builtin;
  require(access(preset.c_str(), F_OK) == 0, "is neither a file nor one of the presets {}",
          preset_names());
  return parse_preset(read_file(preset, kMaxTextBytes).text());
}

/// Absolute, with links followed as far as the path exists.
fs::path resolved(const fs::path& path) {
  std::error_code error;
  fs::path result = fs::weakly_canonical(fs::current_path() / path, error);
  return error ? path : result;
}

/// Equal for any two paths to one file, whether or not it exists yet.
std::string identity_of(const fs::path& path) {
  const fs::path target = resolved(path);
  struct stat info {};
  if (stat(target.c_str(), &info) != 0) return target;
  return fmt::format("{}:{}", info.st_dev, info.st_ino);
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

void check_distinct(std::span<const std::string> results, std::span<const std::string> sources) {
  std::map<std::string, std::string> taken;
  for (const std::string& source : sources)
    taken.emplace(identity_of(source), "the input " + source);
  for (const std::string& result : results) {
    const auto [owner, fresh] = taken.emplace(identity_of(result), "another result");
    require(fresh, "{}: writing it would overwrite {}", result, owner->second);
  }
}

void check_writable(const std::string& path) {
  const fs::path target = resolved(path);
  std::error_code ignored;
  require(!fs::exists(target, ignored) || fs::is_regular_file(target, ignored),
          "{}: cannot write: not a regular file", path);
  if (access((target.parent_path() / ".").c_str(), W_OK) != 0) {
    fail("{}: cannot write: {}", path, std::generic_category().message(errno));
  }
}

}  // namespace ferrule::cli
