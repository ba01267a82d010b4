#pragma once

#include <optional>
#include <string>

#include "graph/element.h"
#include "ops/movement.h"
#include "runtime/plan.h"

namespace ferrule::cpu {

/// Groups of `size` neighbours along `axis` lie together, inside all other axes. The last group is
/// whole in memory even if the axis ends within it.
struct Blocking {
  int axis = -1;
  int64_t size = 1;

  explicit operator bool() const { return axis >= 0; }
  bool operator==(const Blocking&) const = default;
};

/// Rounds a stride up to an odd number of cache lines, so that the slices it separates are aligned
/// and do not compete for one set of the cache.
int64_t spaced(int64_t bytes);

/// How a tensor is arranged in memory, whatever its extents.
struct Layout {
  Axes order;  ///< Outermost first.
  Blocking blocking;
  /// The axis, if any, whose stride is `spaced`.
  int spaced_axis = -1;

  static Layout dense(size_t rank) { return {identity_axes(rank)}; }
  /// An image [N, H, W, C] as the planes of words that kernels.h describes.
  static Layout planes(DType dtype);

  Layout unblocked() const { return {order, {}, spaced_axis}; }
  /// The same memory, for the tensor transposed by `permutation`.
  Layout transposed(const Axes& permutation) const;
  bool operator==(const Layout&) const = default;
};

/// Where the elements of a tensor are. Offsets and strides count bytes; along a blocked axis, the
/// stride leads from group to group. Moving data is changing the view, wherever that can be done.
struct View {
  BufferId buffer = 0;
  int64_t offset = 0;
  int64_t element_size = 0;
  Shape shape;
  Shape strides;
  Blocking blocking;
  int band = -1;  ///< If it is one of a workspace's `bands`, in place of a buffer.

  /// A whole buffer, of `span()` bytes.
  static View of(BufferId buffer, const Shape& shape, int64_t element_size, const Layout& layout);
  static View dense(BufferId buffer, const TensorType& type) {
    return of(buffer, type.shape, size_of(type.dtype()), Layout::dense(type.rank()));
  }

  std::byte* data(const Workspace& workspace) const {
    if (band < 0) return workspace.buffers[buffer] + offset;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): only the rows that are held exist.
    return reinterpret_cast<std::byte*>(workspace.bands[band] + offset);
  }
  /// The bytes from its first element to the end of its last, if no stride is negative.
  int64_t span() const;
  Layout layout() const;

  /// How many bytes adjoin from the first on, when the axes are taken in `order`.
  int64_t contiguous_bytes(const Axes& order) const;
  bool is_dense() const;
  /// Whether no axis is reversed or repeated.
  bool forwards() const;
  bool same_elements(const View& other) const;

  View transposed(const Axes& permutation) const;
  /// Repeats axes of extent 1, and adds leading ones.
  View broadcast(const Shape& new_shape) const;
  /// These two give nothing if the elements would have to move.
  std::optional<View> sliced(const Slice& slice) const;
  std::optional<View> reshaped(const Shape& new_shape) const;

  /// Each group of a blocked axis as one element.
  View grouped() const;
};

/// "NCHW4c" for an image, "dense", or the order of the axes.
std::string to_string(const View& view);

}  // namespace ferrule::cpu
