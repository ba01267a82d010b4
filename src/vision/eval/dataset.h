#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "graph/recipe.h"
#include "vision/eval/box_metrics.h"
#include "vision/image.h"

namespace ferrule {

struct DataClass {
  int64_t id = 0;
  std::string name;  ///< Blank if the data gives none.
};

/// An image and its annotation. Classes are DataClass ids.
struct LabelledImage {
  std::filesystem::path image;
  int64_t class_id = 0;
  std::vector<TrueObject> objects;
  std::filesystem::path mask;
  std::optional<ImageSize> size;  ///< What the annotation takes the image to be, if it says.
  std::string coco_id;            ///< The image's id in COCO's results, as JSON.
};

struct Dataset {
  Task task = Task::kClassify;
  std::string_view format;
  std::vector<LabelledImage> samples;
  std::vector<std::filesystem::path> files;  ///< Those that boxes and their classes came from.

  /// In the order in which a trainer would number them. None for masks.
  std::vector<DataClass> classes;
  bool numbered = true;     ///< The ids are the data's own, and not just the classes' places.
  bool complete = false;    ///< The classes are all that there are, and not just those that occur.
  bool normalized = false;  ///< Boxes are in fractions of the image's sides.

  /// What was assumed or left out, which callers must pass on to the user.
  std::vector<std::string> notes;
};

/// Finds the images in the folder `data`, and their annotations for `task`: there, or else in the
/// file or folder `annotations`. `data` may also be a file of annotations, beside its images.
/// docs/evaluation.md has the layouts. Errors name the file at fault.
Dataset read_dataset(Task task, std::filesystem::path data,
                     std::optional<std::filesystem::path> annotations = {});

}  // namespace ferrule
