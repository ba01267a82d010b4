#pragma once

#include <optional>
#include <span>

#include "ops/builder.h"
#include "ops/elementwise.h"
#include "ops/window.h"

// Reading and writing at indices that may be computed at run time. A negative index counts from the
// end, and one that is out of range fails the run. Without a `reduction`, an update replaces.

namespace ferrule {

/// Each index picks one element along `axis`, from its own position on the other axes.
NodeId gather_elements(Builder& builder, NodeId data, NodeId indices, int axis);
NodeId scatter_elements(Builder& builder, NodeId data, NodeId indices, NodeId updates, int axis,
                        std::optional<BinaryKind> reduction = {});

/// The last axis of `indices` holds coordinates along the axes of `data` that follow `batch_axes`.
NodeId gather_nd(Builder& builder, NodeId data, NodeId indices, int64_t batch_axes = 0);
NodeId scatter_nd(Builder& builder, NodeId data, NodeId indices, NodeId updates,
                  std::optional<BinaryKind> reduction = {});

/// The int64 constant 0, 1, and so on along `axis`, with extents of 1 on the rest of `rank` axes.
NodeId positions(Builder& builder, int64_t count, int axis, size_t rank);

/// For windows that slide over `extents`, whose padding is already in them: the int64 constant
/// [windows, taps] of each tap's offset.
NodeId window_offsets(Builder& builder, const Shape& extents, std::span<const Slide> slides);

/// Adds an `axis` of `depth`, with `on` at each index and `off` elsewhere. An index outside 0 to
/// depth - 1 leaves all off.
NodeId one_hot(Builder& builder, NodeId indices, int64_t depth, int64_t axis, NodeId on,
               NodeId off);

/// Reverses the first `lengths[b]` elements along `time_axis`, for each b along `batch_axis`.
NodeId reverse_sequence(Builder& builder, NodeId x, NodeId lengths, int time_axis, int batch_axis);

}  // namespace ferrule
