#pragma once

#include "passes/rewrite.h"

namespace ferrule::cpu {

// The rewrites that bring operators into the forms that this backend has kernels for.

// images.cc

/// Pad -> Concat with a repeated constant, which lets the producer write in place.
Outcome pad_to_concat(Patch& patch);
/// An average -> a mean of the whole image, or a depthwise convolution with equal weights, and
/// then a factor that takes the padding out of the divisor.
Outcome average_to_conv(Patch& patch);
/// A float convolution with computed weights -> a MatMul with a copy of the image for each tap. A
/// computed bias is added afterwards.
Outcome conv_to_matmul(Patch& patch);
/// A float depthwise convolution with a few outputs for each channel -> one of repeated channels.
Outcome repeat_channels(Patch& patch);
/// A pointwise convolution of many tiny images -> one of a row of all their pixels.
Outcome merge_batch(Patch& patch);
/// A large maximum -> one down the columns, then one along the rows.
Outcome separate_max_pool(Patch& patch);
/// A maximum or a nearest Resize only picks elements, so it can be converted afterwards.
Outcome convert_after_picking(Patch& patch);

// products.cc

/// A convolution of plain bytes, perhaps less a zero point -> one of native bytes.
Outcome quantize_plain_conv(Patch& patch);
/// A convolution of integers that is not from bytes to bytes -> its exact sums as float32,
/// converted.
Outcome widen_conv_result(Patch& patch);
Outcome split_off_matmul_bias(Patch& patch);
/// A product of computed integers -> float products so short that they are exact, added as
/// integers.
Outcome multiply_exactly(Patch& patch);

// conversions.cc

/// Constant operands and plain bytes get the form that use_native_bytes gave the activations.
Outcome read_native_bytes(Patch& patch);
/// Rounding keeps the order of numbers, so a constant bound may as well be quantized beforehand.
Outcome quantize_bound(Patch& patch);
/// For the same reason, a clamp of 16-bit numbers may as well precede their rounding.
Outcome clamp_before_quantize(Patch& patch);
/// A conversion with a scale for each channel -> a cast, and arithmetic with those scales.
Outcome spell_out_scales(Patch& patch);
/// TopK -> one of floats, unless it suits the kernel for bytes, that gives int32.
Outcome rank_into_int32(Patch& patch);
/// An operator with no kernel for its types -> the same in float32, between conversions.
Outcome compute_in_float(Patch& patch);

}  // namespace ferrule::cpu
