#include "vision/preset.h"

#include <fmt/format.h>
#include <toml++/toml.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "base/error.h"
#include "vision/normalization.h"

namespace ferrule {
namespace {

template <class T>
using Choices = std::vector<std::pair<std::string_view, T>>;

template <class T>
std::string names_in(const Choices<T>& choices) {
  std::vector<std::string_view> names;
  for (const auto& choice : choices) names.push_back(choice.first);
  return fmt::format("{}", fmt::join(names, ", "));
}

template <class T>
std::optional<T> look_up(const Choices<T>& choices, std::string_view name) {
  const auto found = std::ranges::find(choices, name, &Choices<T>::value_type::first);
  return found != choices.end() ? std::optional(found->second) : std::nullopt;
}

template <class T>
std::string_view name_in(const Choices<T>& choices, T value) {
  return std::ranges::find(choices, value, &Choices<T>::value_type::second)->first;
}

Choices<HeadKind> heads() {
  return {{"yolov5", HeadKind::kYoloV5},  {"yolov8", HeadKind::kYoloV8},
          {"yolox", HeadKind::kYoloX},    {"yolo-end2end", HeadKind::kYoloEndToEnd},
          {"ssd", HeadKind::kSsd},        {"classify", HeadKind::kClassify},
          {"segment", HeadKind::kSegment}};
}

Choices<ImageFit> fits() {
  return {{"letterbox", ImageFit::kLetterbox},
          {"letterbox-top-left", ImageFit::kLetterboxTopLeft},
          {"stretch", ImageFit::kStretch},
          {"center-crop", ImageFit::kCenterCrop}};
}

Choices<Recipe> builtin_presets() {
  return {
      {"yolov5", {.head = HeadKind::kYoloV5}},
      {"yolov8", {.head = HeadKind::kYoloV8}},
      {"yolov10", {.head = HeadKind::kYoloEndToEnd}},
      {"yolo11", {.head = HeadKind::kYoloV8}},
      {"yolo26", {.head = HeadKind::kYoloEndToEnd}},
      {"yolox",
       {.head = HeadKind::kYoloX,
        .fit = ImageFit::kLetterboxTopLeft,
        .bgr = true,
        .normalization = kRawPixels}},
      {"ssd", {.head = HeadKind::kSsd, .fit = ImageFit::kStretch, .normalization = std::nullopt}},
      {"ultraface",
       {.head = HeadKind::kSsd,
        .fit = ImageFit::kStretch,
        .normalization = PixelNormalization{1, {127, 127, 127}, {128, 128, 128}},
        .min_score = 0.7F,
        .max_iou = 0.3F,
        .labels = {"face"}}},
      {"deeplab",
       {.head = HeadKind::kSegment, .fit = ImageFit::kStretch, .normalization = std::nullopt}},
      {"imagenet",
       {.head = HeadKind::kClassify, .fit = ImageFit::kCenterCrop, .normalization = std::nullopt}}};
}

template <class T>
T one_of(const toml::node& node, const Choices<T>& choices) {
  const std::optional<T> choice = look_up(choices, node.value_or(std::string_view()));
  require(choice.has_value(), "must be one of {}", names_in(choices));
  return *choice;
}

template <class T>
T number_in(const toml::node& node, T low, T high) {
  const std::optional<T> number = node.is_number() ? node.value<T>() : std::nullopt;
  require(number && *number >= low && *number <= high, "must be {} from {} to {}",
          std::is_integral_v<T> ? "an integer" : "a number", low, high);
  return *number;
}

std::array<double, 3> per_channel(const toml::node& node, double low, double high) {
  const toml::array* list = node.as_array();
  require(list == nullptr || list->size() == 3, "must be one number, or a list of three");
  const auto at = [&](size_t i) {
    return number_in(list != nullptr ? (*list)[i] : node, low, high);
  };
  return {at(0), at(1), at(2)};
}

std::vector<std::string> strings(const toml::node& node) {
  require(node.is_array() && node.is_homogeneous<std::string>(), "must be a list of names");
  std::vector<std::string> result;
  for (const toml::node& item : *node.as_array()) result.push_back(item.ref<std::string>());
  return result;
}

using Setter = void (*)(Recipe& recipe, const toml::node& node);

Choices<Setter> setters() {
  static constexpr double kTiny = 1e-6;
  static constexpr double kHuge = 1e6;
  using Value = const toml::node&;
  return {
      {"version", [](Recipe&, Value) {}},
      {"decoder", [](Recipe& r, Value v) { r.head = one_of(v, heads()); }},
      {"resize", [](Recipe& r, Value v) { r.fit = one_of(v, fits()); }},
      {"pad", [](Recipe& r, Value v) { r.pad = number_in(v, 0, 255); }},
      {"crop", [](Recipe& r, Value v) { r.crop = number_in(v, 0.01, 1.0); }},
      {"channels",
       [](Recipe& r, Value v) {
         r.bgr = one_of<bool>(v, {{"rgb", false}, {"bgr", true}});
       }},
      {"scale", [](Recipe& r, Value v) { r.normalization->scale = number_in(v, kTiny, kHuge); }},
      {"mean", [](Recipe& r, Value v) { r.normalization->mean = per_channel(v, -kHuge, kHuge); }},
      {"std",
       [](Recipe& r, Value v) { r.normalization->deviation = per_channel(v, kTiny, kHuge); }},
      {"boxes",
       [](Recipe& r, Value v) {
         r.boxes = one_of<BoxUnits>(v, {{"auto", BoxUnits::kAuto},
                                        {"normalized", BoxUnits::kNormalized},
                                        {"pixels", BoxUnits::kPixels}});
       }},
      {"conf", [](Recipe& r, Value v) { r.min_score = number_in(v, 0.0, 1.0); }},
      {"iou", [](Recipe& r, Value v) { r.max_iou = number_in(v, 0.0, 1.0); }},
      {"max_detections",
       [](Recipe& r, Value v) { r.max_detections = number_in(v, 1, kMaxDetections); }},
      {"labels", [](Recipe& r, Value v) { r.labels = strings(v); }}};
}

toml::table parse_table(std::string_view toml) {
  try {
    return toml::parse(toml);
  } catch (const toml::parse_error& error) {
    fail("line {}: {}", error.source().begin.line, error.description());
  }
}

}  // namespace

std::string preset_names() { return names_in(builtin_presets()); }

std::optional<Recipe> builtin_preset(std::string_view name) {
  return look_up(builtin_presets(), name);
}

std::string_view name_of(HeadKind head) { return name_in(heads(), head); }
std::string_view name_of(ImageFit fit) { return name_in(fits(), fit); }

std::string describe(const Recipe& recipe) {
  return fmt::format("{}, {}{}, {} decoder, {} labels", name_of(recipe.fit),
                     recipe.bgr ? "BGR" : "RGB",
                     recipe.normalization ? " " + describe(*recipe.normalization) : "",
                     name_of(recipe.head), recipe.labels.size());
}

Recipe parse_preset(std::string_view toml) {
  const toml::table table = parse_table(toml);
  require(table["version"] == 1, "needs 'version = 1', the only version that this Ferrule reads");

  Recipe recipe;
  const Choices<Setter> keys = setters();
  for (const auto& entry : table) {
    const toml::key& key = entry.first;
    with_context(fmt::format("line {}: '{}'", key.source().begin.line, key.str()), [&] {
      const std::optional<Setter> set = look_up(keys, key.str());
      require(set.has_value(), "unknown key; the keys are {}", names_in(keys));
      (*set)(recipe, entry.second);
    });
  }
  for (const std::string_view key : {"decoder", "resize"}) {
    require(table.contains(key), "the key '{}' is missing", key);
  }
  const PixelNormalization& normalization = *recipe.normalization;
  require(std::ranges::max(normalization.mean) <= 255 * normalization.scale,
          "'mean' is above every pixel, which 'scale' has brought to at most {:g}",
          255 * normalization.scale);
  return recipe;
}

}  // namespace ferrule
