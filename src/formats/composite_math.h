#pragma once

#include <optional>

#include "ops/builder.h"
#include "ops/elementwise.h"
#include "ops/reduce.h"

// Arithmetic that several formats have as operators, and the graph composes from its own. Real
// results are float32 unless an element type is given.

namespace ferrule {

NodeId unary(Builder& builder, UnaryKind kind, NodeId x);
NodeId binary(Builder& builder, BinaryKind kind, NodeId a, NodeId b);
/// `x * factor` and `x + term`, which add nothing where nothing would change.
NodeId times(Builder& builder, NodeId x, double factor);
NodeId plus(Builder& builder, NodeId x, double term);

NodeId reduce(Builder& builder, const Reduce& op, NodeId x, bool keep_axes,
              const std::optional<Element>& element = {});

NodeId elu(Builder& builder, NodeId x, double alpha);
NodeId gelu(Builder& builder, NodeId x, bool approximate);
NodeId log_softmax(Builder& builder, NodeId x, int axis);

/// The constant start, start + step, and so on, short of `limit`.
NodeId sequence(Builder& builder, DType dtype, double start, double limit, double step);

/// The same stored integers under `quant`. Adds nothing where nothing would change.
NodeId relabel(Builder& builder, NodeId x, const Quantization& quant);

/// The bias of `input` times `weights` with `count` outputs: zeros if there is none. The bias of a
/// quantized product counts steps of its accumulator, whatever scale the file gives it.
NodeId product_bias(Builder& builder, NodeId input, NodeId weights, std::optional<NodeId> bias,
                    int64_t count);

}  // namespace ferrule
