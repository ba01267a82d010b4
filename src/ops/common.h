#pragma once

#include <algorithm>

#include "base/error.h"
#include "graph/op.h"

namespace ferrule {

inline void require_inputs(Types inputs, size_t count) {
  require(inputs.size() == count, "takes {} inputs, not {}", count, inputs.size());
}

inline void require_rank(const TensorType& type, size_t rank, std::string_view role) {
  if (type.rank() == rank) return;
  fail("the {} needs {} axes, but has the shape {}", role, rank, to_string(type.shape));
}

inline void require_axis(int axis, size_t rank) {
  require(axis >= 0 && static_cast<size_t>(axis) < rank, "axis {} is out of range for rank {}",
          axis, rank);
}

/// The default result of arithmetic: float32 for real numbers, else the first input's integers.
inline Element arithmetic_result(Types inputs) {
  const bool real = std::ranges::any_of(inputs, [](const auto& in) { return in.element.real(); });
  return real ? Element{} : inputs[0].element;
}

/// The element type that all inputs have, if they have the same and it has at most one scale.
inline Element common_element(Types inputs) {
  const Element& first = inputs[0].element;
  const bool same =
      std::ranges::all_of(inputs, [&](const auto& in) { return in.element == first; });
  return same && !first.quant.per_channel() ? first : arithmetic_result(inputs);
}

inline void require_indices(const TensorType& type) {
  require(!type.element.real(), "the indices are {}, not integers", name_of(type.dtype()));
}

/// Resolves an index that may count from the end. Throws if it is out of range.
inline int64_t resolve_index(int64_t index, int64_t extent) {
  if (index < -extent || index >= extent) fail("index {} is outside an axis of {}", index, extent);
  return index < 0 ? index + extent : index;
}

}  // namespace ferrule
