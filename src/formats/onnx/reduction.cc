#include <limits>

#include "formats/composite_indexing.h"
#include "formats/composite_movement.h"
#include "formats/onnx/translation.h"
#include "ops/movement.h"

// Operators that work along axes: reductions, rankings, running totals, softmax and losses.

namespace ferrule::onnx {
namespace {

using enum BinaryKind;
using enum UnaryKind;

/// Calls `body` with a function that reduces over the operator's axes, and keeps or drops them.
template <class Body>
Results with_axes(Translation& t, Body body) {
  Axes axes = resolve_axes(t.ints_operand("axes", 1), t.rank(0));
  if (!t.flag("noop_with_empty_axes") && axes.empty()) axes = identity_axes(t.rank(0));
  const NodeId result = body([&](Expr x, ReduceKind kind = ReduceKind::kSum) {
    return axes.empty() ? x : x.apply(Reduce{kind, axes});
  });
  return {t.flag("keepdims", true) ? result : squeeze(t.builder, result, axes)};
}

template <ReduceKind Kind>
Results reduce_op(Translation& t) {
  return with_axes(t, [&](auto over) { return over(t.expr(0), Kind); });
}

/// After(sum(Before(x))), where kClamp stands for doing nothing.
template <UnaryKind Before, UnaryKind After>
Results sum_between(Translation& t) {
  return with_axes(t, [&](auto sum) {
    const Expr total = sum(Before == kClamp ? t.expr(0) : t.expr(0).apply(Before));
    return After == kClamp ? total : total.apply(After);
  });
}

Results log_sum_exp(Translation& t) {
  return with_axes(t, [&](auto over) {
    constexpr float kLargest = std::numeric_limits<float>::max();
    const Expr x = t.expr(0).as(DType::kF32);
    const Expr shift = over(x, ReduceKind::kMax).apply(Unary::clamp(-kLargest, kLargest));
    return (over((x - shift).apply(kExp)).apply(kLog) + shift).as(t.value_element(0).dtype);
  });
}

template <bool Smallest>
Results arg_best(Translation& t) {
  const TopK op{t.axis("axis", 0), 1, Smallest, t.flag("select_last_index")};
  const NodeId best = t.builder.add(op, {t.value(0)});
  return {t.flag("keepdims", true) ? best : squeeze(t.builder, best, {op.axis})};
}

Results top_k(Translation& t) {
  t.ignore({"sorted"});  // Any order will do for an unsorted result.
  const TopK op{t.axis("axis", -1), t.has(1) ? t.integer(1) : t.int_attribute("k"),
                !t.flag("largest", true)};
  const Expr x = t.expr(0);
  const NodeId best = x.apply(op);
  return {gather_elements(t.builder, x, best, op.axis), best};
}

template <BinaryKind Kind>
Results cumulative_op(Translation& t) {
  const Accumulate op{Kind, resolve_axis(t.integer(1), t.rank(0))};
  return {cumulative(t.builder, op, t.expr(0), t.flag("reverse"), t.flag("exclusive"),
                     Kind == kMul ? 1 : 0)};
}

Results log_cum_sum_exp(Translation& t) {
  return {t.expr(0).apply(Accumulate{kLogAddExp, t.axis("axis", 0)})};
}

NodeId plain_softmax(Builder& builder, NodeId x, int axis) {
  return builder.add(Softmax{axis}, {x});
}

NodeId hardmax(Builder& builder, NodeId x, int axis) {
  const NodeId best = builder.add(TopK{axis}, {x});
  const NodeId all = positions(builder, builder.shape(x)[axis], axis, builder.type(x).rank());
  return builder.convert(binary(builder, kEqual, all, best), {});
}

template <NodeId (*Function)(Builder&, NodeId, int)>
Results softmax_op(Translation& t) {
  return {apply_softmax(t, t.value(0), t.opset(), Function)};
}

/// The negative log-likelihood of the classes in input 1, with the optional weights in input 2.
NodeId loss(Translation& t, Expr log_probabilities) {
  Builder& builder = t.builder;
  Expr classes = t.expr(1).as(DType::kI64);
  Expr counted = classes.apply(kEqual, classes);
  if (t.has_attribute("ignore_index")) {
    const Tensor ignored = Tensor::from_integers({}, Shape{t.int_attribute("ignore_index")});
    counted = classes.apply(kNotEqual, classes.with(builder.constant(ignored)));
    classes = counted.select(classes, classes.like(0));
  }
  const NodeId picked =
      gather_elements(builder, log_probabilities, unsqueeze(builder, classes, Shape{1}), 1);
  const NodeId zero = builder.filled({}, 0);
  const Expr weights = counted.select(
      t.has(2) ? builder.add(Gather{0}, {t.expr(2), classes}) : builder.filled({}, 1), zero);
  const Expr losses = counted.select(-classes.with(squeeze(builder, picked, {1})) * weights, zero);

  const std::string_view reduction = t.choice("reduction", {"mean", "sum", "none"});
  if (reduction == "none") return losses;
  const Reduce sum{ReduceKind::kSum, identity_axes(t.rank(1))};
  const Expr total = losses.apply(sum);
  return (reduction == "sum" ? total : total / weights.apply(sum)).reshape({});
}

Results likelihood_loss(Translation& t) { return {loss(t, t.expr(0))}; }

Results cross_entropy_loss(Translation& t) {
  const Expr log_probabilities(t.builder, log_softmax(t.builder, t.value(0), 1));
  return {loss(t, log_probabilities), log_probabilities};
}

}  // namespace

NodeId apply_softmax(Translation& t, NodeId x, int64_t opset,
                     NodeId (*function)(Builder&, NodeId, int)) {
  // Before opset 13, it spans the axis and all those after it.
  const bool flat = opset < 13;
  const int axis = t.axis("axis", flat ? 1 : -1);
  if (!flat || axis + 1 == std::ssize(t.shape(0))) return function(t.builder, x, axis);
  return t.builder.reshape(function(t.builder, flatten(t.builder, x, axis), 1), t.shape(0));
}

Mappings reduction_mappings() {
  return {
      {"ArgMax", arg_best<false>},
      {"ArgMin", arg_best<true>},
      {"CumProd", cumulative_op<kMul>},
      {"CumSum", cumulative_op<kAdd>},
      {"Hardmax", softmax_op<hardmax>},
      {"LogCumSumExp", log_cum_sum_exp},
      {"LogSoftmax", softmax_op<log_softmax>},
      {"NegativeLogLikelihoodLoss", likelihood_loss},
      {"ReduceL1", sum_between<kAbs, kClamp>},
      {"ReduceL2", sum_between<kSquare, kSqrt>},
      {"ReduceLogSum", sum_between<kClamp, kLog>},
      {"ReduceLogSumExp", log_sum_exp},
      {"ReduceMax", reduce_op<ReduceKind::kMax>},
      {"ReduceMean", reduce_op<ReduceKind::kMean>},
      {"ReduceMin", reduce_op<ReduceKind::kMin>},
      {"ReduceProd", reduce_op<ReduceKind::kProduct>},
      {"ReduceSum", reduce_op<ReduceKind::kSum>},
      {"ReduceSumSquare", sum_between<kSquare, kClamp>},
      {"Softmax", softmax_op<plain_softmax>},
      {"SoftmaxCrossEntropyLoss", cross_entropy_loss},
      {"TopK", top_k},
  };
}

}  // namespace ferrule::onnx
