#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace ferrule {

/// What is directly in `folder`, sorted, less what systems and archivers leave behind: hidden
/// entries, __MACOSX and the like. Errors name the folder.
std::vector<std::filesystem::path> list_folder(const std::filesystem::path& folder);

struct ImageListing {
  std::vector<std::filesystem::path> images;  ///< Sorted.
  /// For the user, if there are pictures in formats that cannot be read. Otherwise empty.
  std::string note;
};

/// The files in and below `folder` whose extensions are those of images, except within `excluded`.
/// Links are followed, but not in circles. Throws if there are none.
ImageListing list_images(const std::filesystem::path& folder,
                         const std::filesystem::path& excluded = {});

/// False also where there is no telling.
bool is_folder(const std::filesystem::path& path);

/// With its dot, in lower case.
std::string extension_of(const std::filesystem::path& path);

}  // namespace ferrule
