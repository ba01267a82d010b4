#pragma once

#include <cstdint>
#include <limits>

#include "graph/op.h"

// Operators that move elements without changing them. Per-channel quantization follows its axis
// through Transpose, and through a Reshape that keeps the axis; elsewhere the result is float32.

namespace ferrule {

struct Reshape {
  static constexpr std::string_view kName = "Reshape";
  static constexpr size_t kMovedInputs = 1;
  Shape shape;

  TensorType infer(Types inputs) const;
  Tensor evaluate(Tensors inputs, const TensorType& result) const;
};

/// Axis i of the result is axis `permutation[i]` of the input.
struct Transpose {
  static constexpr std::string_view kName = "Transpose";
  static constexpr size_t kMovedInputs = 1;
  Axes permutation;

  TensorType infer(Types inputs) const;
  Tensor evaluate(Tensors inputs, const TensorType& result) const;
};

/// The `count` indices start, start + step, and so on. The step may be negative.
struct Range {
  int64_t start = 0;
  int64_t count = 0;
  int64_t step = 1;

  /// Python's `[start:stop:step]` of an axis: indices may count from its end, or lie outside it.
  static Range clipped(int64_t start, int64_t stop, int64_t step, int64_t extent);

  bool operator==(const Range&) const = default;
};

struct Slice {
  static constexpr std::string_view kName = "Slice";
  static constexpr size_t kMovedInputs = 1;
  std::vector<Range> ranges;  ///< One for each axis.

  /// Takes all of `shape`.
  static Slice whole(const Shape& shape);
  /// Takes `range` along `axis` of `shape`, and all of the other axes.
  static Slice along(const Shape& shape, int axis, Range range);

  TensorType infer(Types inputs) const;
  Tensor evaluate(Tensors inputs, const TensorType& result) const;
};

struct Concat {
  static constexpr std::string_view kName = "Concat";
  static constexpr size_t kMovedInputs = std::numeric_limits<size_t>::max();
  int axis = 0;

  TensorType infer(Types inputs) const;
  Tensor evaluate(Tensors inputs, const TensorType& result) const;
};

/// Surrounds the input with the number `value`. Amounts are not negative; one for each axis.
struct Pad {
  static constexpr std::string_view kName = "Pad";
  static constexpr size_t kMovedInputs = 1;
  Shape before;
  Shape after;
  double value = 0;

  TensorType infer(Types inputs) const;
  Tensor evaluate(Tensors inputs, const TensorType& result) const;
};

/// Replaces `axis` of the first input by the shape of the second, whose integers index that axis,
/// from its end if they are negative. An index out of range is an Error.
struct Gather {
  static constexpr std::string_view kName = "Gather";
  static constexpr size_t kMovedInputs = 1;
  int axis = 0;

  TensorType infer(Types inputs) const;
  Tensor evaluate(Tensors inputs, const TensorType& result) const;
};

/// Broadcasts the input against `shape`.
struct Broadcast {
  static constexpr std::string_view kName = "Broadcast";
  static constexpr size_t kMovedInputs = 1;
  Shape shape;

  TensorType infer(Types inputs) const;
  Tensor evaluate(Tensors inputs, const TensorType& result) const;
};

}  // namespace ferrule
