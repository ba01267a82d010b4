#pragma once

#include <span>
#include <string_view>

#include "ops/builder.h"

namespace ferrule::onnx {

/// NumPy's einsum, as transposes, sums and matrix products from left to right.
NodeId einsum(Builder& builder, std::string_view equation, std::span<const NodeId> operands);

}  // namespace ferrule::onnx
