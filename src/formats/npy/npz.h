#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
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

/// Whether `file` ends in the comment that encode_npz gives an archive.
bool is_our_npz(std::string_view file);

}  // namespace ferrule
