#include "formats/composite_signal.h"

#include "formats/composite_math.h"
#include "formats/composite_movement.h"
#include "ops/common.h"
#include "ops/fourier.h"

namespace ferrule {
namespace {

int last_axis(const Builder& builder, NodeId x) { return resolve_axis(-1, builder.type(x).rank()); }

/// Cuts `axis` to `length`, or pads it with zeros.
NodeId fit(Builder& builder, NodeId x, int axis, int64_t length) {
  return pad_axis(builder, x, axis, 0, length - builder.shape(x)[axis]);
}

void require_signal(const Builder& builder, NodeId x, int axis, int64_t length) {
  require(axis < last_axis(builder, x) && builder.shape(x).back() <= 2,
          "axis {} of {} is not that of a signal", axis, to_string(builder.shape(x)));
  require(length > 0, "the length {} is not positive", length);
}

NodeId transform(Builder& builder, const Fourier& op, NodeId x, int axis, int64_t length) {
  const int last = last_axis(builder, x);
  x = move_axis(builder, fit(builder, fit(builder, x, axis, length), last, 2), axis, last - 1);
  return move_axis(builder, builder.add(op, {x}), last - 1, axis);
}

}  // namespace

NodeId fourier(Builder& builder, NodeId x, int axis, int64_t length, bool one_sided) {
  require_signal(builder, x, axis, length);
  const NodeId spectrum = transform(builder, {}, x, axis, length);
  return one_sided ? fit(builder, spectrum, axis, length / 2 + 1) : spectrum;
}

NodeId inverse_fourier(Builder& builder, NodeId x, int axis, int64_t length, bool one_sided) {
  require_signal(builder, x, axis, length);
  if (!one_sided) return transform(builder, {true}, x, axis, length);

  // Each missing frequency would add the same real part as its mirror image, which counts twice.
  x = fit(builder, x, axis, length / 2 + 1);
  Shape shape(builder.type(x).rank(), 1);
  shape[axis] = length / 2 + 1;
  std::vector<double> counts(shape[axis], 2);
  counts.front() = 1;
  if (length % 2 == 0) counts.back() = 1;
  x = binary(builder, BinaryKind::kMul, x,
             builder.constant(Tensor::from_reals({{}, shape}, counts)));
  return fit(builder, transform(builder, {true}, x, axis, length), last_axis(builder, x), 1);
}

}  // namespace ferrule
