#include "api/tensors.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.h"
#include "formats/model.h"

namespace ferrule::api {
namespace {

static_assert(FERRULE_MAX_RANK == kMaxRank && FERRULE_UNKNOWN == kUnbound);

/// In the order of their numbers in ferrule.h, which start at 1.
constexpr std::array kDTypes{DType::kF32,  DType::kF16, DType::kF64, DType::kI8,
                             DType::kU8,   DType::kI16, DType::kI32, DType::kI64,
                             DType::kBool, DType::kU16, DType::kU32, DType::kU64};

bool is_dtype(ferrule_dtype dtype) { return dtype >= 1 && dtype <= std::ssize(kDTypes); }

}  // namespace

ferrule_dtype to_c(DType dtype) {
  const auto* found = std::ranges::find(kDTypes, dtype);
  if (found == kDTypes.end()) fail(Fault::kUnsupported, "the C API has no {}", name_of(dtype));
  return static_cast<ferrule_dtype>(found - kDTypes.begin() + 1);
}

void read_shape(const ferrule_tensor& tensor, Shape& shape) {
  require(tensor.rank >= 0 && tensor.rank <= kMaxRank, "has {} axes, outside the range 0 to {}",
          tensor.rank, kMaxRank);
  shape.assign(tensor.shape, tensor.shape + tensor.rank);
  element_count(shape);
}

Tensor view(const ferrule_tensor& tensor, TensorType& type) {
  require(is_dtype(tensor.dtype), "has the unknown dtype {}", tensor.dtype);
  type.element.dtype = kDTypes[tensor.dtype - 1];
  read_shape(tensor, type.shape);
  const int64_t needed = type.bytes();
  const int64_t alignment = size_of(type.dtype());
  require(tensor.data != nullptr || needed == 0, "has no data");
  require(std::cmp_greater_equal(tensor.bytes, needed), "has {} bytes, but needs {}", tensor.bytes,
          needed);
  require(reinterpret_cast<uintptr_t>(tensor.data) % alignment == 0, "is not aligned to {} bytes",
          alignment);
  return Tensor::view(type, static_cast<std::byte*>(tensor.data));
}

}  // namespace ferrule::api

const char* ferrule_dtype_name(ferrule_dtype dtype) {
  using namespace ferrule::api;
  // The names are literals, and so terminated.
  return is_dtype(dtype) ? name_of(kDTypes[dtype - 1]).data() : nullptr;
}
