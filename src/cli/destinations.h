#pragma once

#include <span>
#include <string>
#include <string_view>

#include "cli/commands.h"

namespace ferrule::cli {

/// A file that a command is going to write.
struct Destination {
  std::string path;
  /// Whether a file with these bytes is an earlier result of the same kind.
  bool (*is_ours)(std::string_view file);
};

/// Makes sure that no result will be lost, or cost the user a file, before any is computed. Throws
/// if a destination is, through whatever links, another one or one of `sources`; or, without
/// `--overwrite`, if it holds anything but an earlier result.
void check_destinations(const Arguments& arguments, std::span<const Destination> destinations,
                        std::span<const std::string> sources);

/// Throws if writing `path` is bound to fail.
void check_writable(const std::string& path);

}  // namespace ferrule::cli
