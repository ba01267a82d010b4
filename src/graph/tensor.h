#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "graph/element.h"

namespace ferrule {

/// Dense row-major elements with their type. Copies share the elements, and allocate nothing.
class Tensor {
 public:
  /// No tensor, as for an optional input that is left out.
  Tensor() = default;

  /// Allocates zeroed bytes.
  explicit Tensor(TensorType type);

  /// Refers to `bytes`, which `owner` (if any) keeps alive, and which must not be written through
  /// the tensor. Copies them only if they are misaligned. Throws if their size is not the type's.
  static Tensor borrow(TensorType type, std::span<const std::byte> bytes,
                       const std::shared_ptr<const void>& owner);

  /// Refers to a type and to bytes aligned for it, and keeps neither alive. Allocates nothing.
  static Tensor view(const TensorType& type, std::byte* data);

  /// A constant whose elements `compute` gives once they are read, on whichever thread does so.
  /// `depth` is one more than that of the deepest tensor that `compute` reads. If the elements are
  /// those of a matrix transposed, `original` may be that matrix.
  static Tensor deferred(TensorType type, std::function<Tensor()> compute, int depth = 1,
                         const Tensor& original = {});

  /// Stores the numbers `reals`. Quantized types round to nearest even, plain integers truncate,
  /// and both saturate and take NaN for zero.
  static Tensor from_reals(TensorType type, std::span<const double> reals);

  /// Stores the low bits of `integers`, or for bool, whether they are other than zero.
  static Tensor from_integers(Shape shape, std::span<const int64_t> integers,
                              DType dtype = DType::kI64);

  /// The numbers that the elements stand for: dequantized, if they are quantized.
  std::vector<double> reals() const;

  /// Those numbers as float32.
  Tensor floats() const;

  /// The stored integers, of which uint64 wraps around. Throws for a float tensor.
  std::vector<int64_t> integers() const;

  /// The same bytes under another type of the same size.
  Tensor retyped(TensorType type) const;

  /// The same with its elements at hand. The first time, a deferred tensor does not keep them, so
  /// a filter that is only packed takes no memory afterwards.
  Tensor computed() const;
  /// How many deferred tensors deep its elements lie, or 0.
  int depth() const;
  /// What `deferred` was given as such, or else no tensor.
  Tensor original() const;
  /// The same for tensors that share their elements, without reading those.
  const void* identity() const;

  explicit operator bool() const { return type_ != nullptr; }
  /// Whether no other tensor or owner refers to these elements, so that they may be reused.
  bool unique() const;

  const TensorType& type() const { return *type_; }
  const Shape& shape() const { return type_->shape; }
  DType dtype() const { return type_->dtype(); }

  std::byte* data() const { return deferred_ ? deferred_data() : data_.get(); }
  std::span<std::byte> bytes() const { return values<std::byte>(); }

  template <class T>
  std::span<T> values() const {
    return {reinterpret_cast<T*>(data()), static_cast<size_t>(type_->bytes()) / sizeof(T)};
  }

 private:
  class Deferred;

  std::byte* deferred_data() const;

  std::shared_ptr<const TensorType> type_;
  std::shared_ptr<std::byte> data_;
  std::shared_ptr<Deferred> deferred_;  ///< In place of `data_`.
};

/// Whether some byte is an element's in both.
bool overlap(const Tensor& a, const Tensor& b);

}  // namespace ferrule
