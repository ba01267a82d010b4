#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ferrule {

using Labels = std::vector<std::string>;

/// The trimmed lines of a label file. Blank ones stay, since they may stand for unused classes.
Labels parse_labels(std::string_view text);

/// One name for each of `classes`, if `labels` has that many once blank lines are kept or dropped,
/// and ImageNet's background class is added or dropped.
std::optional<Labels> fit_labels(Labels labels, int64_t classes);

/// COCO's 80 classes, in the order that detectors number them.
const Labels& coco_labels();

}  // namespace ferrule
