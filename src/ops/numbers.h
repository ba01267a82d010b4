#pragma once

#include <algorithm>
#include <concepts>
#include <vector>

#include "graph/op.h"
#include "ops/elementwise.h"

// Reference arithmetic is done in one of three types: double for real numbers, and int64_t or
// uint64_t for plain integers, whose 64 bits a double would round.

namespace ferrule {

/// `a <kind> b`, as Binary defines it. Comparisons give 0 or 1.
double combine(BinaryKind kind, double a, double b);
int64_t combine(BinaryKind kind, int64_t a, int64_t b);
uint64_t combine(BinaryKind kind, uint64_t a, uint64_t b);

/// The numbers that the elements stand for.
template <class T>
std::vector<T> numbers(const Tensor& tensor) {
  if constexpr (std::integral<T>) {
    const std::vector<int64_t> integers = tensor.integers();
    return {integers.begin(), integers.end()};
  } else {
    return tensor.reals();
  }
}

/// Calls `body` with a zero of the type that holds the numbers of `inputs`.
template <class Body>
auto with_number_type(Tensors inputs, Body body) {
  const auto real = [](const Tensor& input) { return input.type().element.real(); };
  if (std::ranges::any_of(inputs, real)) return body(0.0);
  return inputs[0].dtype() == DType::kU64 ? body(uint64_t{}) : body(int64_t{});
}

/// Likewise, and stores the numbers that `body` returns as `result`.
template <class Body>
Tensor compute(Tensors inputs, const TensorType& result, Body body) {
  if (result.element.real()) return Tensor::from_reals(result, body(0.0));
  return with_number_type(inputs, [&]<class T>(T zero) {
    const std::vector<T> values = body(zero);
    if constexpr (std::integral<T>) {
      return Tensor::from_integers(result.shape, Shape(values.begin(), values.end()),
                                   result.dtype());
    } else {
      return Tensor::from_reals(result, values);
    }
  });
}

}  // namespace ferrule
