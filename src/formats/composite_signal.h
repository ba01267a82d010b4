#pragma once

#include "ops/builder.h"

namespace ferrule {

/// The Fourier transform along `axis`, which is first cut or padded with zeros to `length`. The
/// last axis of `x` holds a real number, or a real and an imaginary part, and that of the result
/// both. With `one_sided`, only the first length / 2 + 1 frequencies are given.
NodeId fourier(Builder& builder, NodeId x, int axis, int64_t length, bool one_sided);

/// Its inverse. A `one_sided` spectrum gives a real signal, whose last axis has one number.
NodeId inverse_fourier(Builder& builder, NodeId x, int axis, int64_t length, bool one_sided);

}  // namespace ferrule
