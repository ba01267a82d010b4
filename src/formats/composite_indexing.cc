#include "formats/composite_indexing.h"

#include "formats/composite_math.h"
#include "formats/composite_movement.h"
#include "formats/expr.h"
#include "ops/common.h"
#include "ops/indexing.h"
#include "ops/movement.h"

namespace ferrule {
namespace {

/// Rows of `data`, seen as a matrix whose columns span the axes from `first_whole` on.
struct Rows {
  NodeId matrix;
  NodeId offsets;
  Shape shape;  ///< Of those rows together.

  Rows(Builder& builder, NodeId data, NodeId row_offsets, int first_whole)
      : matrix(flatten(builder, data, first_whole)),
        offsets(row_offsets),
        shape(builder.shape(offsets)) {
    shape.insert(shape.end(), builder.shape(data).begin() + first_whole, builder.shape(data).end());
  }
};

Rows rows_along(Builder& builder, NodeId data, NodeId indices, int axis) {
  const Shape& shape = builder.shape(data);
  return {builder, data, builder.add(AxisOffsets{shape, axis}, {indices}),
          static_cast<int>(shape.size())};
}

Rows rows_at(Builder& builder, NodeId data, NodeId indices, int64_t batch_axes) {
  const Shape& shape = builder.shape(data);
  const Shape& listed = builder.shape(indices);
  require(!listed.empty() && batch_axes >= 0 && batch_axes <= std::ssize(shape) - listed.back(),
          "coordinates of {} do not fit data of {}", to_string(listed), to_string(shape));
  const auto count = static_cast<int>(batch_axes + listed.back());
  const CoordinateOffsets op{{shape.begin(), shape.begin() + count}, static_cast<int>(batch_axes)};
  return {builder, data, builder.add(op, {indices}), count};
}

NodeId read(Builder& builder, const Rows& rows) {
  const NodeId list = builder.reshape(rows.offsets, {builder.type(rows.offsets).count()});
  return builder.reshape(builder.add(Gather{0}, {rows.matrix, list}), rows.shape);
}

NodeId write(Builder& builder, const Rows& rows, NodeId updates, const Scatter& op) {
  require(builder.shape(updates) == rows.shape, "the updates are {}, not {}",
          to_string(builder.shape(updates)), to_string(rows.shape));
  const NodeId matrix =
      flatten(builder, updates, static_cast<int>(builder.type(rows.offsets).rank()));
  return builder.add(op, {rows.matrix, matrix, rows.offsets});
}

}  // namespace

NodeId gather_elements(Builder& builder, NodeId data, NodeId indices, int axis) {
  return read(builder, rows_along(builder, data, indices, axis));
}

NodeId scatter_elements(Builder& builder, NodeId data, NodeId indices, NodeId updates, int axis,
                        std::optional<BinaryKind> reduction) {
  const Rows rows = rows_along(builder, data, indices, axis);
  return builder.reshape(write(builder, rows, updates, {reduction}), builder.shape(data));
}

NodeId gather_nd(Builder& builder, NodeId data, NodeId indices, int64_t batch_axes) {
  return read(builder, rows_at(builder, data, indices, batch_axes));
}

NodeId scatter_nd(Builder& builder, NodeId data, NodeId indices, NodeId updates,
                  std::optional<BinaryKind> reduction) {
  const Rows rows = rows_at(builder, data, indices, 0);
  return builder.reshape(write(builder, rows, updates, {reduction}), builder.shape(data));
}

NodeId positions(Builder& builder, int64_t count, int axis, size_t rank) {
  require_axis(axis, rank);
  Shape shape(rank, 1);
  shape[axis] = count;
  return builder.reshape(sequence(builder, DType::kI64, 0, static_cast<double>(count), 1), shape);
}

NodeId window_offsets(Builder& builder, const Shape& extents, std::span<const Slide> slides) {
  element_count(extents);
  const Shape strides = dense_strides(extents);
  const auto rank = static_cast<int>(slides.size());
  Expr offsets(builder, builder.constant(Tensor::from_integers({}, Shape{0})));
  for (int axis = 0; axis < rank; ++axis) {
    const Slide slide{slides[axis].size, slides[axis].stride, slides[axis].dilation};
    const auto steps = [&](int64_t count, int along, int64_t step) {
      return offsets.with(positions(builder, count, along, 2 * slides.size())) *
             static_cast<double>(step * strides[axis]);
    };
    offsets = offsets + steps(slide.output_extent(extents[axis]), axis, slide.stride);
    offsets = offsets + steps(slide.size, rank + axis, slide.dilation);
  }
  return flatten(builder, offsets, rank);
}

NodeId one_hot(Builder& builder, NodeId indices, int64_t depth, int64_t axis, NodeId on,
               NodeId off) {
  const NodeId column = unsqueeze(builder, indices, Shape{axis});
  const size_t rank = builder.type(column).rank();
  const NodeId classes = positions(builder, depth, resolve_axis(axis, rank), rank);
  return select(builder, binary(builder, BinaryKind::kEqual, classes, column),
                builder.reshape(on, {}), builder.reshape(off, {}));
}

NodeId reverse_sequence(Builder& builder, NodeId x, NodeId lengths, int time_axis, int batch_axis) {
  const Shape& shape = builder.shape(x);
  require_axis(time_axis, shape.size());
  require_axis(batch_axis, shape.size());
  require(time_axis != batch_axis, "the time and the batch are both axis {}", time_axis);
  Shape per_batch(shape.size(), 1);
  per_batch[batch_axis] = shape[batch_axis];
  const NodeId length = builder.reshape(builder.convert(lengths, {DType::kI64}), per_batch);
  const NodeId time = positions(builder, shape[time_axis], time_axis, shape.size());
  const NodeId last = binary(builder, BinaryKind::kSub, length, scalar_like(builder, length, 1));
  const NodeId source = select(builder, binary(builder, BinaryKind::kLess, time, length),
                               binary(builder, BinaryKind::kSub, last, time), time);
  return gather_elements(builder, x, builder.add(Broadcast{shape}, {source}), time_axis);
}

}  // namespace ferrule
