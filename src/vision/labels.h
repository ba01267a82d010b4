#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ferrule {

using Labels = std::vector<std::string>;

/// The trimmed lines of a label file. Blank ones stay, since they may stand for unused classes.
Labels parse_labels(std::string_view text);

/// Reads a label file, or the `names` of a YAML file. Errors give the cause alone.
Labels read_labels(const std::filesystem::path& path);

/// One name for each of `classes`, if `labels` has that many once blank lines are kept or dropped,
/// ImageNet's background class is added or dropped, or COCO's unused ids are.
std::optional<Labels> fit_labels(Labels labels, int64_t classes);

/// The name of class `id`, or "class 7" for want of one.
std::string label_of(const Labels& labels, int64_t id);

/// Whether it is one of the usual names for the class of no object.
bool is_background(const std::string& label);

/// COCO has 80 classes, among ids from 1 to 90. Models count them from 0 to 79, by id (91 classes),
/// or by id less one (90).
inline constexpr int64_t kCocoClasses = 80;
inline constexpr int64_t kCocoLastId = 90;
/// Models may have a background class before these.
inline constexpr int64_t kImageNetClasses = 1000;

/// The id of each of COCO's classes.
const std::vector<int64_t>& coco_ids();
const Labels& coco_labels();
/// Whether `labels` are COCO's, numbered in any of the three ways.
bool is_coco(const Labels& labels);

}  // namespace ferrule
