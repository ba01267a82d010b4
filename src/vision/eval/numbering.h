#pragma once

#include <cstdint>
#include <map>
#include <string_view>
#include <vector>

#include "vision/eval/dataset.h"
#include "vision/labels.h"

namespace ferrule {

// The two rules that assume nothing.
inline constexpr std::string_view kByName = "by name";
inline constexpr std::string_view kByNumber = "by number";

/// One way in which a model's classes may correspond to a dataset's.
struct Numbering {
  std::string_view rule;                ///< How the classes are matched.
  std::map<int64_t, int64_t> data_ids;  ///< By the model's class.
};

/// The numberings that the names and counts of classes allow, the most usual first: by name alone,
/// where that works. `model` is Decoder::labels. Throws if there is none.
std::vector<Numbering> possible_numberings(const Dataset& dataset, const Labels& model);

}  // namespace ferrule
