#pragma once

#include "passes/rewrite.h"

// The rewrites that suit every backend. `x` is any node, and `c` a constant.

namespace ferrule {

inline constexpr Decline kShared{"the intermediate result has another user"};

// movement.cc

/// An operator that changes nothing -> its input.
Outcome drop_identity(Patch& patch);
/// Reshape(Reshape(x)), and likewise Transpose, Slice and Reinterpret -> one of them.
Outcome merge_movements(Patch& patch);
/// Concat(..., x[a:b], x[b:c], ...) -> Concat(..., x[a:c], ...).
Outcome rejoin_slices(Patch& patch);
/// Gather(x, c), where c is a few runs, as in reflected padding -> a Concat of Slices of x.
Outcome gather_to_slice(Patch& patch);
/// f(Reshape(x)) -> Reshape(f(x)), and likewise for Transpose, Concat, a Slice of most of x and
/// nearest Resize, for a pointwise f of one input that does not widen it. That brings f next to an
/// operator that can absorb it.
Outcome hoist_pointwise(Patch& patch);
/// Binary(Reshape(Conv(x)), y) -> Reshape(Binary(Conv(x), Reshape(y))), for the same reason, where
/// the last axis stays, as it does around a MatMul.
Outcome hoist_binary(Patch& patch);

// transposes.cc

/// op(Transpose(x), ...) -> Transpose(op(x, ...)), until it meets its inverse or an output.
Outcome sink_transpose(Patch& patch);

// quantization.cc

/// op(Dequantize(x)) -> op(x), with the same result type.
Outcome absorb_dequantize(Patch& patch);
/// Quantize(op(x)) -> op(x), with a quantized result.
Outcome absorb_quantize(Patch& patch);
/// A clamp from float to quantized -> Quantize, then a quantized clamp.
Outcome quantize_before_clamp(Patch& patch);
/// Any pointwise function of one 8-bit tensor that gives 8 bits -> Lookup.
Outcome tabulate(Patch& patch);

// activations.cc

/// Min, Max, Pow, PReLU or Sub with a constant -> the cheaper or more common operator.
Outcome simplify_constant_operand(Patch& patch);
/// x * a + b, for scalars of float32 -> one operator.
Outcome join_scale_and_shift(Patch& patch);
/// clamp(clamp(x)) -> one clamp.
Outcome merge_clamps(Patch& patch);
/// x * sigmoid(x) -> SiLU; x * hard_sigmoid(x), also spelled out with ReLU6 -> HardSwish.
Outcome recognize_gate(Patch& patch);
/// HardSwish(x) * 6 / 6, as recognize_gate leaves x * relu6(x + 3) / 6 -> HardSwish(x); likewise
/// GELU.
Outcome cancel_gate_gain(Patch& patch);

// gelu.cc

/// x * (1 + erf(x / sqrt(2))), or its approximation by tanh, however it is factored -> GELU.
Outcome recognize_gelu(Patch& patch);

// normalization.cc

/// d / sqrt(mean(d * d) + c), where d is x - mean(x) or anything else -> Normalize.
Outcome recognize_normalization(Patch& patch);

// attention.cc

/// MatMul(Softmax(MatMul(q, k) * c + mask), v) in float32 -> Attention.
Outcome recognize_attention(Patch& patch);

// conv_transpose.cc

/// ConvTranspose -> a Conv with output channels for each phase of the stride, which then move from
/// the depth into space.
Outcome conv_transpose_to_conv(Patch& patch);

// convolution.cc

/// Conv(Pad(x)), with zeros around the image -> Conv(x).
Outcome fold_pad(Patch& patch);
/// A Pool whose window is larger than it has any use for -> one with a smaller window.
Outcome trim_pool(Patch& patch);
/// Conv(x) times, over or plus a constant for each channel, as in batch norm; likewise MatMul.
Outcome fold_scale_and_shift(Patch& patch);
/// MatMul(x, c) -> a pointwise Conv, with a group for each matrix of c.
Outcome matmul_to_conv(Patch& patch);

// fusion.cc

/// A Chain after a Chain or FusedConv -> one node with the stages of both. Each backend decides
/// which operators become Chains and FusedConvs in the first place.
Outcome fuse_chain(Patch& patch);

}  // namespace ferrule
