#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ops/builder.h"

// Rearrangements that several formats have as operators, and the graph composes from its own.

namespace ferrule {

/// Resolves axes that may count from the end. Throws if one is out of range.
Axes resolve_axes(std::span<const int64_t> axes, size_t rank);

/// A reshape in which one extent may be -1, and takes what the others leave.
NodeId reshape_open(Builder& builder, NodeId x, Shape shape);
/// Makes a matrix whose columns span `axis` and the axes after it. `axis` may equal the rank.
NodeId flatten(Builder& builder, NodeId x, int axis);
/// Removes `axes`, whose extents must be 1.
NodeId squeeze(Builder& builder, NodeId x, const Axes& axes);
/// Removes `axes` as a file lists them, where an empty list means all of extent 1.
NodeId squeeze_listed(Builder& builder, NodeId x, std::span<const int64_t> axes);
/// Inserts extents of 1, so that they are `axes` of the result.
NodeId unsqueeze(Builder& builder, NodeId x, std::span<const int64_t> axes);
/// Swaps the last two axes.
NodeId transpose_matrices(Builder& builder, NodeId x);
/// Moves the axis `from` so that it becomes the axis `to`.
NodeId move_axis(Builder& builder, NodeId x, int from, int to);
/// Reverses the order along `axis`.
NodeId flip(Builder& builder, NodeId x, int axis);
/// The `count` indices from `start` on along `axis`.
NodeId narrow(Builder& builder, NodeId x, int axis, int64_t start, int64_t count);

/// Cuts `axis` into pieces of `sizes`, which must cover it.
std::vector<NodeId> split(Builder& builder, NodeId x, int axis, const Shape& sizes);
NodeId tile(Builder& builder, NodeId x, const Shape& repeats);
/// Repeats each element along `axis` in place: "aabb", where `tile` gives "abab".
NodeId repeat(Builder& builder, NodeId x, int axis, int64_t times);

/// Pads with `value`, by one amount for each axis. Negative amounts crop.
NodeId pad_or_crop(Builder& builder, NodeId x, const Shape& before, const Shape& after,
                   double value = 0);
/// The same along one axis.
NodeId pad_axis(Builder& builder, NodeId x, int axis, int64_t before, int64_t after,
                double value = 0);

/// What lies before "abc".
enum class Border : uint8_t {
  kEdge,       ///< "aa"
  kReflect,    ///< "cb"
  kSymmetric,  ///< "ba"
  kWrap,       ///< "bc"
};

/// Pads with the input's own elements. Amounts are not negative; one for each axis.
NodeId extend(Builder& builder, NodeId x, const Shape& before, const Shape& after, Border border);

/// Both take an image [N, H, W, C], whose deep form has the channels [block, block, C], or with
/// `blocks_last`, [C, block, block].
NodeId space_to_depth(Builder& builder, NodeId image, int64_t block, bool blocks_last = false);
NodeId depth_to_space(Builder& builder, NodeId image, int64_t block, bool blocks_last = false);

}  // namespace ferrule
