#include "formats/onnx/proto.h"

#include <cstring>
#include <span>

#include "base/error.h"

namespace ferrule::onnx {

DType dtype_of(int64_t data_type) {
  switch (data_type) {
    case 1: return DType::kF32;
    case 2: return DType::kU8;
    case 3: return DType::kI8;
    case 5: return DType::kI16;
    case 6: return DType::kI32;
    case 7: return DType::kI64;
    case 9: return DType::kBool;
    case 10: return DType::kF16;
    case 11: return DType::kF64;
    case 0: fail("only tensors of a declared type are supported");
    case 4: fail("uint16 is not supported");
    case 8: fail("strings are not supported");
    case 16: fail("bfloat16 is not supported");
    case 21:
    case 22: fail("4-bit integers are not supported");
    default: fail("the data type {} is not supported", data_type);
  }
}

Tensor TensorProto::load(const std::shared_ptr<const void>& owner) const {
  require(external.empty(), "data in an external file is not supported");
  const TensorType type{{dtype_of(data_type)}, shape};
  if (integers.empty()) return Tensor::borrow(type, std::as_bytes(std::span(bytes)), owner);

  require(std::ssize(integers) == type.count(), "{} values do not fill the shape {}",
          integers.size(), to_string(shape));
  // The low bytes of each integer are the element, even for float16.
  Tensor tensor(type);
  const int64_t size = size_of(type.dtype());
  for (int64_t i = 0; i < std::ssize(integers); ++i) {
    std::memcpy(tensor.data() + i * size, &integers[i], size);
  }
  return tensor;
}

}  // namespace ferrule::onnx
