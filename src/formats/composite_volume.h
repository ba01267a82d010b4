#pragma once

#include <optional>

#include "ops/builder.h"
#include "ops/conv.h"
#include "ops/conv_transpose.h"
#include "ops/pool.h"

// Windows over a volume [N, D, H, W, C], composed from the operator for images and a slide along
// the depth. Filters are [O, KD, KH, KW, C / groups].

namespace ferrule {

NodeId convolve_volume(Builder& builder, const Conv& op, const Slide& depth, NodeId volume,
                       NodeId filter, NodeId bias, const Element& result);
NodeId convolve_volume(Builder& builder, const ConvTranspose& op, const Slide& depth, NodeId volume,
                       NodeId filter, NodeId bias, const Element& result);

NodeId pool_volume(Builder& builder, const Pool& op, const Slide& depth, NodeId volume);

}  // namespace ferrule
