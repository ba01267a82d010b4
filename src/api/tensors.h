#pragma once

#include <algorithm>

#include "ferrule/ferrule.h"
#include "graph/tensor.h"

// The caller's tensors, checked and seen as the library's. Only a failure allocates.

namespace ferrule::api {

ferrule_dtype to_c(DType dtype);

/// Writes a type's dtype, rank and shape into a ferrule_tensor or ferrule_port.
template <class Struct>
void describe(const TensorType& type, Struct& target) {
  target.dtype = to_c(type.dtype());
  target.rank = static_cast<int32_t>(type.rank());
  std::fill(std::ranges::copy(type.shape, target.shape).out, std::end(target.shape), 0);
}

/// Sets `shape` to the tensor's, and throws if that is past the limits.
void read_shape(const ferrule_tensor& tensor, Shape& shape);

/// The caller's memory, once it is found to hold what the tensor says. The view refers to `type`,
/// whose dtype and shape become the tensor's.
Tensor view(const ferrule_tensor& tensor, TensorType& type);

}  // namespace ferrule::api
