#include "vision/folder.h"

#include <algorithm>
#include <array>
#include <set>
#include <string_view>
#include <system_error>

#include "base/error.h"
#include "vision/image.h"
#include "vision/lines.h"

namespace ferrule {
namespace {

namespace fs = std::filesystem;

bool is_litter(const std::string& name) {
  return name.starts_with('.') || name == "__MACOSX" || name == "@eaDir" || name == "lost+found";
}

bool is_other_picture(const fs::path& path) {
  constexpr std::array<std::string_view, 9> kExtensions{".avif", ".gif", ".heic", ".heif", ".pgm",
                                                        ".ppm",  ".tif", ".tiff", ".webp"};
  return std::ranges::count(kExtensions, extension_of(path)) > 0;
}

struct Walk {
  void enter(const fs::path& folder) {
    std::error_code ignored;
    if (!visited.insert(fs::canonical(folder, ignored)).second) return;
    for (const fs::path& entry : list_folder(folder)) {
      if (is_folder(entry)) {
        enter(entry);
      } else if (image_format_of(entry)) {
        images.push_back(entry);
      } else if (is_other_picture(entry)) {
        others.push_back(entry);
      }
    }
  }

  std::set<fs::path> visited;
  std::vector<fs::path> images;
  std::vector<fs::path> others;
};

}  // namespace

std::vector<fs::path> list_folder(const fs::path& folder) {
  std::vector<fs::path> entries;
  std::error_code error;
  for (fs::directory_iterator next(folder, error), end; next != end; next.increment(error)) {
    if (!is_litter(next->path().filename())) entries.push_back(next->path());
  }
  if (error) fail("{}: cannot list: {}", folder.string(), error.message());
  std::ranges::sort(entries);
  return entries;
}

ImageListing list_images(const fs::path& folder, const fs::path& excluded) {
  Walk walk;
  std::error_code ignored;
  if (is_folder(excluded) && !fs::equivalent(folder, excluded, ignored)) {
    walk.visited.insert(fs::canonical(excluded, ignored));
  }
  walk.enter(folder);
  require(!walk.images.empty(), "{}: has no JPEG, PNG or BMP images", folder.string());
  if (walk.others.empty()) return {std::move(walk.images)};
  return {std::move(walk.images),
          fmt::format("leaving out pictures that are not JPEG, PNG or BMP: {}, such as {}",
                      walk.others.size(), walk.others.front().string())};
}

bool is_folder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

std::string extension_of(const fs::path& path) { return lower_case(path.extension()); }

}  // namespace ferrule
