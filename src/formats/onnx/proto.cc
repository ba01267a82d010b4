#include "formats/onnx/proto.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <span>

#include "base/arithmetic.h"
#include "base/error.h"
#include "ops/indexing.h"

namespace ferrule::onnx {
namespace {

/// The tensor's data as they are stored, which is as `type`.
Tensor load_as(const TensorProto& proto, const TensorType& type,
               const std::shared_ptr<const void>& owner) {
  if (proto.integers.empty())
    return Tensor::borrow(type, std::as_bytes(std::span(proto.bytes)), owner);
  require(std::ssize(proto.integers) == type.count(), "{} values do not fill the shape {}",
          proto.integers.size(), to_string(proto.shape));
  // The low bytes of each integer are the element, even for float16.
  Tensor tensor(type);
  const int64_t size = size_of(type.dtype());
  for (int64_t i = 0; i < type.count(); ++i)
    std::memcpy(tensor.data() + i * size, &proto.integers[i], size);
  return tensor;
}

Tensor load_bfloat16(const TensorProto& proto) {
  const Tensor halves = load_as(proto, {{DType::kU16}, proto.shape}, {});
  Tensor tensor({{}, proto.shape});
  std::ranges::transform(halves.values<uint16_t>(), tensor.values<float>().begin(),
                         [](uint32_t half) { return std::bit_cast<float>(half << 16); });
  return tensor;
}

Tensor load_packed(const TensorProto& proto, Packing packing) {
  const int per_byte = 8 / packing.bits;
  const Tensor packed =
      load_as(proto, {{DType::kU8}, {ceil_div(element_count(proto.shape), per_byte)}}, {});
  const std::span bytes = packed.values<uint8_t>();
  const int sign = packing.is_signed ? 1 << (packing.bits - 1) : 0;
  Tensor tensor({{packing.dtype()}, proto.shape});
  int64_t i = 0;
  for (uint8_t& value : tensor.values<uint8_t>()) {
    const int field =
        (bytes[i / per_byte] >> (i % per_byte * packing.bits)) & ((1 << packing.bits) - 1);
    value = static_cast<uint8_t>((field ^ sign) - sign);
    ++i;
  }
  return tensor;
}

/// The `indices` are offsets, or a row of coordinates for each value.
Tensor densify(const Tensor& values, Tensor indices, const Shape& shape) {
  Tensor dense({values.type().element, shape});
  const bool flat = indices.type().rank() == 1;
  if (flat) indices = indices.retyped({indices.type().element, {indices.shape()[0], 1}});
  const CoordinateOffsets locate{flat ? Shape{element_count(shape)} : shape};
  const TensorType offsets = locate.infer({&indices.type(), 1});
  require(offsets.count() == values.type().count(), "{} values come with {} indices",
          values.type().count(), offsets.count());
  const int64_t size = size_of(dense.dtype());
  const std::byte* value = values.data();
  for (const int64_t offset : locate.evaluate({&indices, 1}, offsets).integers()) {
    std::copy_n(value, size, dense.data() + offset * size);
    value += size;
  }
  return dense;
}

}  // namespace

DType dtype_of(int64_t data_type) {
  switch (data_type) {
    case 1: return DType::kF32;
    case 2: return DType::kU8;
    case 3: return DType::kI8;
    case 4: return DType::kU16;
    case 5: return DType::kI16;
    case 6: return DType::kI32;
    case 7: return DType::kI64;
    case 9: return DType::kBool;
    case kFloat16: return DType::kF16;
    case 11: return DType::kF64;
    case 12: return DType::kU32;
    case 13: return DType::kU64;
    case 0: fail(Fault::kUnsupported, "only tensors of a declared type are supported");
    case 8: fail(Fault::kUnsupported, "strings are not supported");
    case kBfloat16: fail(Fault::kUnsupported, "bfloat16 is not supported in inputs and outputs");
    default: break;
  }
  if (const std::optional<Packing> packing = packing_of(data_type)) {
    fail(Fault::kUnsupported,
         "{}-bit integers are not supported, except in quantization within the model",
         packing->bits);
  }
  fail(Fault::kUnsupported, "the data type {} is not supported", data_type);
}

std::optional<Packing> packing_of(int64_t data_type) {
  switch (data_type) {
    case 21: return Packing{4, false};
    case 22: return Packing{4, true};
    case 25: return Packing{2, false};
    case 26: return Packing{2, true};
    default: return {};
  }
}

Tensor TensorProto::load(const std::shared_ptr<const void>& owner) const {
  require(external.empty(), "data in an external file is not supported");
  const Tensor values = [&] {
    if (const auto packing = packing_of(data_type)) return load_packed(*this, *packing);
    if (data_type == kBfloat16) return load_bfloat16(*this);
    return load_as(*this, {{dtype_of(data_type)}, shape}, owner);
  }();
  return indices ? densify(values, indices->load(owner), dense_shape) : values;
}

}  // namespace ferrule::onnx
