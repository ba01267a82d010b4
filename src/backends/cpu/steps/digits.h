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

}  // namespace ferrule::cpu
