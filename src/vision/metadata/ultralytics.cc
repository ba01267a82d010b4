#include <map>
#include <string>

#include "base/error.h"
#include "vision/lines.h"
#include "vision/metadata/attachments.h"
#include "vision/metadata/embedded_recipe.h"
#include "vision/metadata/yaml.h"
#include "vision/preset.h"

namespace ferrule {
namespace {

/// ONNX files have an entry for each key, with the value as Python prints it. TFLite files have the
/// dictionary attached, under a name that has changed over the years.
YAML::Node find_dictionary(const Model& model) {
  if (model.format() == "tflite") {
    const Attachments attachments(model.file());
    for (const char* name : {"metadata.json", "temp_meta.txt", "meta.txt"}) {
      if (const auto text = attachments.read(name)) {
        return with_context(name, [&] { return parse_yaml(*text); });
      }
    }
  }
  const std::map<std::string, std::string> entries = model.metadata();
  YAML::Node dictionary;
  if (!entries.contains("stride")) return dictionary;
  const auto copy = [&](const std::string& key, auto read) {
    if (!entries.contains(key)) return;
    dictionary[key] = with_context(key, [&] { return read(entries.at(key)); });
  };
  for (const char* key : {"description", "task", "head", "end2end", "stride"}) {
    copy(key, [](const std::string& text) { return text; });
  }
  for (const char* key : {"names", "args", "imgsz"}) copy(key, parse_yaml);
  return dictionary;
}

bool is_true(const YAML::Node& node) { return node.as<bool>(false); }

Recipe recipe_for(const YAML::Node& dictionary) {
  const std::string task = member(dictionary, "task").Scalar();
  const std::string description = member(dictionary, "description").Scalar();
  // The YOLOv5 repository writes the stride and the names, and nothing else.
  if (task.empty() && description.empty()) return *builtin_preset("yolov5");
  if (task == "classify") return {.fit = ImageFit::kCenterCrop, .crop = 1};
  if (task == "semantic") return {.head = HeadKind::kSegment};
  require(task == "detect" || task.empty(), "there is no decoder for the task '{}'", task);
  require(member(dictionary, "head").Scalar() != "RTDETRDecoder",
          "there is no decoder for RT-DETR");

  const bool needs_no_nms =
      is_true(member(member(dictionary, "args"), "nms")) ||
      member(dictionary, "end2end").as<bool>(description.find("YOLOv10") != std::string::npos);
  return *builtin_preset(needs_no_nms ? "yolo26" : "yolov8");
}

std::optional<ImageSize> size_in(const YAML::Node& sides) {
  if (!sides.IsSequence() || sides.size() != 2) return std::nullopt;
  const std::optional<int64_t> height = parse_index(sides[0].Scalar());
  const std::optional<int64_t> width = parse_index(sides[1].Scalar());
  return height && width ? std::optional(ImageSize{*width, *height}) : std::nullopt;
}

}  // namespace

std::optional<EmbeddedRecipe> ultralytics_recipe(const Model& model) {
  const YAML::Node dictionary = find_dictionary(model);
  const YAML::Node names = member(dictionary, "names");
  if (names.IsNull() || member(dictionary, "stride").IsNull()) return std::nullopt;
  Recipe recipe = recipe_for(dictionary);
  recipe.labels = labels_in(names);
  return EmbeddedRecipe{"Ultralytics", recipe, size_in(member(dictionary, "imgsz"))};
}

}  // namespace ferrule
