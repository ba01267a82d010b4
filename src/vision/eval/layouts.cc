#include "vision/eval/layouts.h"

#include <algorithm>

#include "base/error.h"
#include "vision/folder.h"
#include "vision/lines.h"

namespace ferrule {
namespace {

namespace fs = std::filesystem;

/// "val2017" is a "val".
std::string kind_of(const fs::path& folder) {
  const std::string name = lower_case(folder.filename());
  return name.substr(0, name.find_last_not_of("0123456789") + 1);
}

bool holds_images(const fs::path& folder) {
  const std::string name = lower_case(folder.filename());
  return name == "images" || name == "jpegimages";
}

bool is_validation(const fs::path& folder) {
  const std::string kind = kind_of(folder);
  return kind == "val" || kind == "valid" || kind == "validation";
}

bool is_training(const fs::path& folder) {
  return kind_of(folder) == "train" || kind_of(folder) == "training";
}

/// "a/b/c" gives itself, "b/c" and "c".
std::vector<std::string> endings_of(const std::string& path) {
  std::vector<std::string> endings{path};
  for (size_t at = path.find('/'); at != std::string::npos; at = path.find('/', at + 1)) {
    endings.push_back(path.substr(at + 1));
  }
  return endings;
}

}  // namespace

ImageIndex::ImageIndex(const fs::path& folder) : images_(list_images(folder).images) {
  for (size_t i = 0; i < images_.size(); ++i) {
    const fs::path path = images_[i].lexically_relative(folder);
    by_path_.emplace(path, i);
    for (const std::string& ending : endings_of(path)) {
      by_ending_.emplace(ending, i);
      by_ending_.emplace(fs::path(ending).replace_extension(), i);
    }
  }
}

const fs::path* ImageIndex::find(std::string name) const {
  constexpr size_t kMaxPath = 4096;
  if (name.size() > kMaxPath) return nullptr;
  std::ranges::replace(name, '\\', '/');
  if (const auto [first, last] = by_ending_.equal_range(name);
      first != last && !by_path_.contains(name)) {
    if (std::next(first) == last) return &images_[first->second];
    fail("'{}' could be {} or {}", name, images_[first->second].string(),
         images_[std::next(first)->second].string());
  }
  for (const std::string& ending : endings_of(name)) {
    if (by_path_.contains(ending)) return &images_[by_path_.at(ending)];
  }
  return nullptr;
}

bool is_split(const fs::path& folder) {
  return is_validation(folder) || is_training(folder) || kind_of(folder) == "test";
}

fs::path spelled_out(const fs::path& folder) {
  return (fs::absolute(folder) / "").lexically_normal().parent_path();
}

Split::Split(const fs::path& data, Dataset& dataset) : folder(data) {
  for (int depth = 0; depth < 2; ++depth) {  // Both images/val and val/images are common.
    std::vector<fs::path> inner = list_folder(folder);
    std::erase_if(inner, [](const fs::path& path) { return !is_folder(path); });
    const auto pictures = std::ranges::find_if(inner, holds_images);
    const auto validation = std::ranges::find_if(inner, is_validation);
    if (pictures != inner.end()) {
      folder = *pictures;
    } else if (validation != inner.end() &&
               (inner.size() == 1 || std::ranges::any_of(inner, is_training))) {
      folder = *validation;
      dataset.notes.push_back(fmt::format("evaluating on {} alone", folder.string()));
    }
  }
  ImageListing listing = list_images(folder);
  images = std::move(listing.images);
  if (!listing.note.empty()) dataset.notes.push_back(listing.note);
}

std::optional<fs::path> Split::companion(std::initializer_list<std::string_view> names) const {
  const fs::path whole = spelled_out(folder);
  fs::path pictures = whole;
  while (pictures.has_relative_path() && !holds_images(pictures)) pictures = pictures.parent_path();
  for (const std::string_view name : names) {
    const fs::path twin = pictures.parent_path() / name / whole.lexically_relative(pictures);
    if (holds_images(pictures) && is_folder(twin)) return twin.lexically_normal();
    if (is_folder(folder / name)) return folder / name;
  }
  return std::nullopt;
}

void note_count(Dataset& dataset, int64_t count, std::string_view what) {
  if (count > 0) dataset.notes.push_back(fmt::format("images {}: {}", what, count));
}

void read_masks(const Split& split, const fs::path& folder, Dataset& dataset) {
  dataset.format = "masks";
  const auto key = [](const fs::path& file, const fs::path& root) {
    return file.lexically_relative(root).replace_extension();
  };
  std::map<fs::path, fs::path> masks;
  for (const fs::path& mask : list_images(folder).images) {
    if (extension_of(mask) == ".png") masks.emplace(key(mask, folder), mask);
  }
  for (const fs::path& image : split.images) {
    const auto mask = masks.find(key(image, split.folder));
    if (mask != masks.end() && mask->second != image) {
      dataset.samples.push_back({.image = image, .mask = mask->second});
    }
  }
  require(!dataset.samples.empty(), "{}: has no PNG mask with the name of an image in {}",
          folder.string(), split.folder.string());
  note_count(dataset, std::ssize(split.images) - std::ssize(dataset.samples),
             "left out for want of a mask");
}

}  // namespace ferrule
