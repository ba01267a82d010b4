#include "graph/tensor.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <limits>
#include <mutex>
#include <type_traits>
#include <utility>

#include "base/error.h"
#include "base/float_mode.h"
#include "base/memory.h"
#include "graph/half.h"

namespace ferrule {
namespace {

/// Calls `visit` with the tensor's elements as a span of their own type; bool as uint8_t.
template <class Visit>
void visit_values(const Tensor& tensor, Visit visit) {
  switch (tensor.dtype()) {
    case DType::kF32: return visit(tensor.values<float>());
    case DType::kF16: return visit(tensor.values<Half>());
    case DType::kF64: return visit(tensor.values<double>());
    case DType::kI8: return visit(tensor.values<int8_t>());
    case DType::kI16: return visit(tensor.values<int16_t>());
    case DType::kI32: return visit(tensor.values<int32_t>());
    case DType::kI64: return visit(tensor.values<int64_t>());
    case DType::kU16: return visit(tensor.values<uint16_t>());
    case DType::kU32: return visit(tensor.values<uint32_t>());
    case DType::kU64: return visit(tensor.values<uint64_t>());
    case DType::kU8:
    case DType::kBool: return visit(tensor.values<uint8_t>());
  }
}

/// Calls `visit(index, scale, zero_point)` for every element.
template <class Visit>
void for_each_scale(const TensorType& type, Visit visit) {
  const Quantization& quant = type.quant();
  const int64_t count = type.count();
  const int64_t run = quant.per_channel() ? dense_strides(type.shape)[quant.axis] : count;
  const int64_t channels = quant.per_channel() ? type.shape[quant.axis] : 1;
  for (int64_t start = 0; start < count; start += run) {
    const int64_t channel = start / run % channels;
    const float scale = quant.scale(channel);
    const double zero_point = quant.zero_point(channel);
    for (int64_t i = start; i < start + run; ++i) visit(i, scale, zero_point);
  }
}

template <class T>
T saturate(double value) {
  using Limits = std::numeric_limits<T>;
  if (std::isnan(value)) return 0;
  if (value >= static_cast<double>(Limits::max())) return Limits::max();
  return value <= static_cast<double>(Limits::min()) ? Limits::min() : static_cast<T>(value);
}

}  // namespace

class Tensor::Deferred {
 public:
  Deferred(std::function<Tensor()> compute, int depth, Tensor original)
      : compute_(std::move(compute)), depth_(depth), original_(std::move(original)) {}

  int depth() const { return depth_; }
  const Tensor& original() const { return original_; }

  std::byte* data() {
    std::byte* const kept = data_;
    return kept != nullptr ? kept : elements(true).data();
  }

  /// They are kept from the second time on at the latest, which bounds the work.
  Tensor elements(bool keep) {
    const std::scoped_lock lock(mutex_);
    if (kept_) return kept_;
    const ScopedFloatMode as_at_load(Denormals::kKeep);
    Tensor result = compute_().computed();
    if (std::exchange(computed_before_, true) || keep) {
      kept_ = result;
      data_ = result.data();
      compute_ = nullptr;
    }
    return result;
  }

 private:
  std::mutex mutex_;
  std::function<Tensor()> compute_;
  int depth_;
  Tensor original_;
  bool computed_before_ = false;
  Tensor kept_;
  std::atomic<std::byte*> data_ = nullptr;
};

Tensor::Tensor(TensorType type)
    : type_(std::make_shared<TensorType>(std::move(type))), data_(allocate_bytes(type_->bytes())) {}

Tensor Tensor::borrow(TensorType type, std::span<const std::byte> bytes,
                      const std::shared_ptr<const void>& owner) {
  if (std::ssize(bytes) != type.bytes()) {
    fail("{} needs {} bytes of data, but has {}", to_string(type), type.bytes(), bytes.size());
  }
  if (bytes.empty() || reinterpret_cast<uintptr_t>(bytes.data()) % size_of(type.dtype()) != 0) {
    Tensor aligned(std::move(type));
    std::ranges::copy(bytes, aligned.data());
    return aligned;
  }
  Tensor tensor;
  tensor.type_ = std::make_shared<TensorType>(std::move(type));
  tensor.data_ = {owner, const_cast<std::byte*>(bytes.data())};
  return tensor;
}

Tensor Tensor::view(const TensorType& type, std::byte* data) {
  Tensor tensor;
  tensor.type_ = {std::shared_ptr<void>(), &type};
  tensor.data_ = {std::shared_ptr<void>(), data};
  return tensor;
}

Tensor Tensor::deferred(TensorType type, std::function<Tensor()> compute, int depth,
                        const Tensor& original) {
  Tensor tensor;
  tensor.type_ = std::make_shared<TensorType>(std::move(type));
  tensor.deferred_ = std::make_shared<Deferred>(std::move(compute), depth, original);
  return tensor;
}

Tensor Tensor::from_reals(TensorType type, std::span<const double> reals) {
  require(std::ssize(reals) == type.count(), "{} values do not fill the shape {}", reals.size(),
          to_string(type.shape));
  Tensor tensor(std::move(type));
  const Element& element = tensor.type().element;
  visit_values(tensor, [&]<class T>(std::span<T> values) {
    if constexpr (std::is_same_v<T, Half>) {
      std::ranges::transform(reals, values.begin(),
                             [](double real) { return Half(static_cast<float>(real)); });
    } else if constexpr (std::is_floating_point_v<T>) {
      std::ranges::copy(reals, values.begin());
    } else if (element.dtype == DType::kBool) {
      std::ranges::transform(reals, values.begin(), [](double real) { return real != 0; });
    } else if (!element.quantized()) {
      std::ranges::transform(reals, values.begin(), saturate<T>);
    } else {
      // Both formats define this quotient in single precision, which decides the ties.
      for_each_scale(tensor.type(), [&](int64_t i, float scale, double zero_point) {
        const float steps = std::rint(static_cast<float>(reals[i]) / scale);
        values[i] = saturate<T>(std::isnan(steps) ? zero_point : steps + zero_point);
      });
    }
  });
  return tensor;
}

Tensor Tensor::from_integers(Shape shape, std::span<const int64_t> integers, DType dtype) {
  require(!is_float(dtype), "expected integers, not {}", name_of(dtype));
  Tensor tensor({{dtype}, std::move(shape)});
  require(std::ssize(integers) == tensor.type().count(), "{} values do not fill the shape {}",
          integers.size(), to_string(tensor.shape()));
  visit_values(tensor, [&]<class T>(std::span<T> values) {
    if constexpr (std::is_integral_v<T>) {
      std::ranges::transform(integers, values.begin(), [&](int64_t integer) {
        return static_cast<T>(dtype == DType::kBool ? integer != 0 : integer);
      });
    }
  });
  return tensor;
}

std::vector<double> Tensor::reals() const {
  std::vector<double> result(type_->count());
  visit_values(*this, [&]<class T>(std::span<T> values) {
    if constexpr (std::is_same_v<T, Half>) {
      std::ranges::transform(values, result.begin(), [](Half h) { return static_cast<float>(h); });
    } else {
      for_each_scale(*type_, [&](int64_t i, float scale, double zero_point) {
        result[i] = (static_cast<double>(values[i]) - zero_point) * scale;
      });
    }
  });
  return result;
}

Tensor Tensor::floats() const {
  Tensor result({{}, shape()});
  float* const reals = result.values<float>().data();
  visit_values(*this, [&]<class T>(std::span<T> values) {
    if constexpr (std::is_same_v<T, Half>) {
      std::ranges::transform(values, reals, [](Half h) { return static_cast<float>(h); });
    } else {
      for_each_scale(*type_, [=](int64_t i, float scale, double zero_point) {
        reals[i] = static_cast<float>((static_cast<double>(values[i]) - zero_point) * scale);
      });
    }
  });
  return result;
}

std::vector<int64_t> Tensor::integers() const {
  require(!is_float(dtype()), "expected integers, not {}", name_of(dtype()));
  std::vector<int64_t> result;
  visit_values(*this, [&]<class T>(std::span<T> values) {
    if constexpr (std::is_integral_v<T>) result.assign(values.begin(), values.end());
  });
  return result;
}

bool Tensor::unique() const {
  // Counting through a copy orders this thread after whichever one let go of the elements last.
  return std::shared_ptr(data_).use_count() == 2;
}

Tensor Tensor::retyped(TensorType type) const {
  // Larger elements may need a copy, for their alignment.
  if (!deferred_ || type.bytes() != type_->bytes() || size_of(type.dtype()) > size_of(dtype())) {
    const Tensor elements = deferred_ ? deferred_->elements(false) : *this;
    return borrow(std::move(type), elements.bytes(), elements.data_);
  }
  Tensor tensor = *this;
  tensor.type_ = std::make_shared<TensorType>(std::move(type));
  return tensor;
}

Tensor Tensor::computed() const {
  if (!deferred_) return *this;
  Tensor tensor = deferred_->elements(false);
  tensor.type_ = type_;
  return tensor;
}

int Tensor::depth() const { return deferred_ ? deferred_->depth() : 0; }

Tensor Tensor::original() const { return deferred_ ? deferred_->original() : Tensor{}; }

const void* Tensor::identity() const {
  return deferred_ ? static_cast<const void*>(deferred_.get()) : data_.get();
}

std::byte* Tensor::deferred_data() const { return deferred_->data(); }

bool overlap(const Tensor& a, const Tensor& b) {
  const std::less<> before;
  return before(a.data(), b.data() + b.bytes().size()) &&
         before(b.data(), a.data() + a.bytes().size()) && !a.bytes().empty() && !b.bytes().empty();
}

}  // namespace ferrule
