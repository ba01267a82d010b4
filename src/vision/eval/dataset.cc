#include "vision/eval/dataset.h"

#include <fmt/format.h>

#include "base/error.h"
#include "vision/eval/layouts.h"
#include "vision/folder.h"
#include "vision/metadata/yaml.h"

namespace ferrule {
namespace {

namespace fs = std::filesystem;

/// The one file in `folders` that `qualifies`, if any does.
template <class Test>
std::optional<fs::path> only_file(std::initializer_list<fs::path> folders, Test qualifies) {
  std::vector<std::string> found;
  for (const fs::path& folder : folders) {
    if (!is_folder(folder)) continue;
    for (const fs::path& file : list_folder(folder)) {
      if (!is_folder(file) && qualifies(file)) found.push_back(file);
    }
  }
  require(found.size() < 2, "there are several sets of annotations, so choose one: {}",
          fmt::join(found, ", "));
  return found.empty() ? std::nullopt : std::optional<fs::path>(found.front());
}

void read_classes(const fs::path& data, std::optional<fs::path> table, Dataset& dataset) {
  const ImageIndex images(data);
  if (!table) table = only_file({data}, [&](auto& file) { return is_class_table(file, images); });
  if (table) return read_class_table(*table, images, dataset);
  read_class_folders(Split(data, dataset), dataset);
}

void read_boxes(const fs::path& data, std::optional<fs::path> labels, Dataset& dataset) {
  if (!labels) labels = only_file({data, data / "annotations"}, is_coco_json);
  if (labels && !is_folder(*labels)) return read_coco_json(*labels, ImageIndex(data), dataset);
  const Split split(data, dataset);
  if (!labels) labels = split.companion({"labels"});
  read_yolo_labels(split, labels.value_or(split.folder), dataset);
}

void read_pixels(const fs::path& data, std::optional<fs::path> masks, Dataset& dataset) {
  const Split split(data, dataset);
  if (!masks) masks = split.companion({"masks", "SegmentationClass", "annotations", "labels"});
  require(masks.has_value(), "{}: a segmenter needs the folders images and masks", data.string());
  read_masks(split, *masks, dataset);
}

}  // namespace

Dataset read_dataset(Task task, fs::path data, std::optional<fs::path> annotations) {
  std::error_code ignored;
  if (!annotations && fs::is_regular_file(data, ignored)) {
    if (!is_yaml(data)) annotations = data;  // Ultralytics' data.yaml stands for its folder.
    data = fs::absolute(data).parent_path();
    if (data.filename() == "annotations") data = data.parent_path();
  }
  Dataset dataset{task};
  switch (task) {
    case Task::kClassify: read_classes(data, annotations, dataset); break;
    case Task::kDetect: read_boxes(data, annotations, dataset); break;
    case Task::kSegment: read_pixels(data, annotations, dataset);
  }
  return dataset;
}

}  // namespace ferrule
