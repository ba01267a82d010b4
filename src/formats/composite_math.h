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

/// A constant of one element, which has the dtype of `like` if that holds plain integers.
NodeId scalar_like(Builder& builder, NodeId like, double value);
NodeId logical_not(Builder& builder, NodeId x);
NodeId select(Builder& builder, NodeId condition, NodeId if_true, NodeId if_false);

/// Running totals. An `exclusive` one leaves out its own element, and so starts at `neutral`.
NodeId cumulative(Builder& builder, const Accumulate& op, NodeId x, bool reverse, bool exclusive,
                  double neutral = 0);

/// x / (bias + alpha * s) ^ beta, where s sums the squares of the `before` and `after` neighbours
/// of x along `axis`, and of x itself.
struct LocalResponse {
  int axis = 0;
  int64_t before = 0;
  int64_t after = 0;
  double bias = 1;
  double alpha = 1;
  double beta = 1;
};
NodeId local_response(Builder& builder, const LocalResponse& op, NodeId x);

NodeId elu(Builder& builder, NodeId x, double alpha);
NodeId gelu(Builder& builder, NodeId x, bool approximate);
NodeId log_softmax(Builder& builder, NodeId x, int axis);
/// The logarithm of the sum of `terms`, the largest of which is 1. That one is summed apart, so
/// that it does not swallow the small ones.
NodeId log_of_softmax_sum(Builder& builder, NodeId terms, const Axes& axes);

/// The constant start, start + step, and so on, short of `limit`.
NodeId sequence(Builder& builder, DType dtype, double start, double limit, double step);

/// The same stored integers under `quant`. Adds nothing where nothing would change.
NodeId relabel(Builder& builder, NodeId x, const Quantization& quant);

/// The bias of `input` times `weights` with `count` outputs: zeros if there is none. The bias of a
/// quantized product counts steps of its accumulator, whatever scale the file gives it.
NodeId product_bias(Builder& builder, NodeId input, NodeId weights, std::optional<NodeId> bias,
                    int64_t count);

}  // namespace ferrule
