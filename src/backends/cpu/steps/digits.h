#pragma once

#include <vector>

#include "backends/cpu/planner.h"

namespace ferrule::cpu {

// The 8-bit GEMM multiplies wider integers exactly, a digit at a time: a number less its zero point
// is the sum of its digits, each less its own zero point and times its factor.

struct ImageDigit {
  View planes;  ///< Of kByteType.
  int32_t zero_point;
  double factor;
};

/// The image of the planner's current node. Adds a step that splits it, if it has 16 bits.
std::vector<ImageDigit> image_digits(Planner& planner);

struct FilterDigit {
  Tensor weights;
  double factor;
};

/// Whether every weight, less its zero point, is within the 255 that GemmWeights takes.
bool is_one_digit(const Tensor& filter);

std::vector<FilterDigit> filter_digits(const Tensor& filter, WeightLimit limit);

}  // namespace ferrule::cpu
