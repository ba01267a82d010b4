#include "formats/npy/npy.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <utility>

#include "base/arithmetic.h"
#include "base/error.h"

namespace ferrule {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kLengthOffset = kMagic.size() + 2;  // After the major and minor version.

struct TypeCode {
  std::string_view code;
  DType dtype;
};

constexpr std::array<TypeCode, 12> kTypeCodes{{{"f4", DType::kF32},
                                               {"f2", DType::kF16},
                                               {"f8", DType::kF64},
                                               {"i1", DType::kI8},
                                               {"u1", DType::kU8},
                                               {"i2", DType::kI16},
                                               {"i4", DType::kI32},
                                               {"i8", DType::kI64},
                                               {"u2", DType::kU16},
                                               {"u4", DType::kU32},
                                               {"u8", DType::kU64},
                                               {"b1", DType::kBool}}};

/// Removes the first `count` bytes of `rest`, and returns them.
std::string_view take(std::string_view& rest, size_t count) {
  require(count <= rest.size(), "is truncated within its header");
  return std::exchange(rest, rest.substr(count)).substr(0, count);
}

void skip_any(std::string_view& rest, std::string_view characters) {
  rest.remove_prefix(std::min(rest.find_first_not_of(characters), rest.size()));
}

/// The header, which is a Python dictionary, from the value of `key` onwards.
std::string_view value_of(std::string_view header, std::string_view key) {
  const size_t position = header.find(key);
  require(position != std::string_view::npos, "its header has no '{}'", key);
  header.remove_prefix(position + key.size());
  skip_any(header, "'\": ");
  return header;
}

DType parse_dtype(std::string_view descr) {
  require(!descr.starts_with('['), "structured arrays are not supported");
  descr = descr.substr(0, descr.find_first_of("'\""));
  skip_any(descr, "<>|=");
  const auto* found = std::ranges::find(kTypeCodes, descr, &TypeCode::code);
  require(found != kTypeCodes.end(), "the dtype '{:.16}' is not supported", descr);
  return found->dtype;
}

Shape parse_shape(std::string_view tuple) {
  Shape shape;
  // Python 2 wrote an L after each number.
  for (skip_any(tuple, "( "); !tuple.starts_with(')'); skip_any(tuple, "L, ")) {
    const auto [end, error] =
        std::from_chars(tuple.data(), tuple.data() + tuple.size(), shape.emplace_back());
    require(error == std::errc{} && shape.size() <= kMaxRank,
            "its shape is not a tuple of up to {} integers", kMaxRank);
    tuple.remove_prefix(end - tuple.data());
  }
  return shape;
}

/// A copy of `stored` in row-major order and this machine's byte order.
Tensor rearranged(const Tensor& stored, bool column_major, bool big_endian) {
  const Shape& shape = stored.shape();
  const int64_t size = size_of(stored.dtype());
  Shape strides = dense_strides(column_major ? Shape(shape.rbegin(), shape.rend()) : shape);
  if (column_major) std::ranges::reverse(strides);

  Tensor result(stored.type());
  std::byte* next = result.data();
  for_each_index(shape, [&](const Shape& index) {
    const std::byte* from = stored.data();
    for (size_t axis = 0; axis < index.size(); ++axis) from += index[axis] * strides[axis] * size;
    next = big_endian ? std::reverse_copy(from, from + size, next) : std::copy_n(from, size, next);
  });
  return result;
}

}  // namespace

Tensor decode_npy(const Blob& file) {
  std::string_view rest = file.text();
  require(!rest.starts_with("PK"), "is an archive; save each array by itself, with numpy.save");
  require(rest.starts_with(kMagic), "is not a .npy file");
  const int version = static_cast<uint8_t>(take(rest, kLengthOffset)[kMagic.size()]);
  require(version >= 1 && version <= 3, ".npy version {} is not supported", version);
  uint32_t length = 0;
  std::ranges::copy(take(rest, version == 1 ? 2 : 4), reinterpret_cast<char*>(&length));
  const std::string_view header = take(rest, length);

  const std::string_view descr = value_of(header, "descr");
  const bool big_endian = descr.starts_with('>');
  const bool column_major = value_of(header, "fortran_order").starts_with("True");
  const TensorType type{{parse_dtype(descr)}, parse_shape(value_of(header, "shape"))};
  const Tensor stored = Tensor::borrow(type, std::as_bytes(std::span(rest)), file.data);
  return column_major || big_endian ? rearranged(stored, column_major, big_endian) : stored;
}

std::string encode_npy(const Tensor& tensor) {
  const std::string header =
      fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({}{})}}",
                  std::ranges::find(kTypeCodes, tensor.dtype(), &TypeCode::dtype)->code,
                  fmt::join(tensor.shape(), ", "), tensor.shape().size() == 1 ? "," : "");

  // The format pads the header so that the elements start on a multiple of 64 bytes.
  constexpr int64_t kStart = kLengthOffset + 2;
  const int64_t length = round_up(kStart + std::ssize(header) + 1, 64) - kStart;
  std::string file(kMagic);
  file += {1, 0, static_cast<char>(length & 0xff), static_cast<char>(length >> 8)};
  file += fmt::format("{:{}}\n", header, length - 1);
  file.append(reinterpret_cast<const char*>(tensor.data()), tensor.bytes().size());
  return file;
}

}  // namespace ferrule
