#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "graph/tensor.h"

namespace ferrule {

struct NpzEntry {
  std::string name;
  Tensor tensor;
};

/// An uncompressed archive for `numpy.load`, the same bytes for the same entries. There must be at
/// least one. Throws if two have one name.
std::vector<std::byte> encode_npz(std::span<const NpzEntry> entries);

}  // namespace ferrule
