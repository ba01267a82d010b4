#include "cli/destinations.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <map>
#include <system_error>

#include "base/file.h"
#include "cli/files.h"

namespace ferrule::cli {
namespace {

namespace fs = std::filesystem;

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

/// In `--draw *.jpg`, the shell makes a destination of the first photo, and nothing else tells so.
void check_replaceable(const Destination& destination) {
  const fs::path target = resolved(destination.path);
  std::error_code ignored;
  if (!fs::is_regular_file(target, ignored)) return;
  blaming(destination.path, [&] {
    const Blob old = read_file(target);
    require(old.size == 0 || destination.is_ours(old.text()),
            "exists, and is no earlier result; name another file, or add --overwrite");
  });
}

}  // namespace

void check_destinations(const Arguments& arguments, std::span<const Destination> destinations,
                        std::span<const std::string> sources) {
  if (destinations.empty()) return;
  std::map<std::string, std::string> taken;
  for (const std::string& source : sources) {
    taken.emplace(identity_of(source), "the input " + source);
  }
  for (const Destination& destination : destinations) {
    const auto [owner, fresh] = taken.emplace(identity_of(destination.path), "another result");
    require(fresh, "{}: writing it would overwrite {}", destination.path, owner->second);
    if (!arguments.overwrite) check_replaceable(destination);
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
