#pragma once

#include <filesystem>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "vision/eval/dataset.h"

// The readers of each layout of a dataset, and what they share. Each fills in `dataset`.

namespace ferrule {

inline constexpr int64_t kMaxAnnotationBytes = int64_t{1} << 30;

/// The images in a folder, to be found by the names that annotations give them.
class ImageIndex {
 public:
  explicit ImageIndex(const std::filesystem::path& folder);

  /// By any end of its path, with or without its extension, or by a longer path from another
  /// machine. Null if there is none. Throws if there are several.
  const std::filesystem::path* find(std::string name) const;

 private:
  std::vector<std::filesystem::path> images_;
  std::map<std::string, size_t> by_path_;
  std::multimap<std::string, size_t> by_ending_;
};

/// Whether it is named like "val" or "train2017".
bool is_split(const std::filesystem::path& folder);

/// Absolute, with its own name last.
std::filesystem::path spelled_out(const std::filesystem::path& folder);

/// The images to evaluate on, for layouts in which no file lists them.
struct Split {
  /// Of training and validation images, it takes the latter.
  Split(const std::filesystem::path& data, Dataset& dataset);

  /// The folder like this one that has one of `names` in place of "images", or is within it.
  std::optional<std::filesystem::path> companion(
      std::initializer_list<std::string_view> names) const;

  std::filesystem::path folder;
  std::vector<std::filesystem::path> images;
};

/// Notes that `count` images are `what`, unless none is.
void note_count(Dataset& dataset, int64_t count, std::string_view what);

void read_class_folders(const Split& split, Dataset& dataset);

/// Whether most of the first lines of `file` have an image and something more.
bool is_class_table(const std::filesystem::path& file, const ImageIndex& images);
void read_class_table(const std::filesystem::path& file, const ImageIndex& images,
                      Dataset& dataset);

void read_yolo_labels(const Split& split, const std::filesystem::path& folder, Dataset& dataset);

bool is_coco_json(const std::filesystem::path& file);
void read_coco_json(const std::filesystem::path& file, const ImageIndex& images, Dataset& dataset);

void read_masks(const Split& split, const std::filesystem::path& folder, Dataset& dataset);

}  // namespace ferrule
