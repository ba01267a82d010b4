#include "formats/tflite/flexbuffer.h"

#include <bit>
#include <cmath>
#include <limits>

#include "base/error.h"

namespace ferrule::tflite {
namespace {

/// A type byte holds one of these above two bits for the width.
enum class Kind : uint8_t { kInt = 1, kUint = 2, kFloat = 3, kMap = 9, kBool = 26 };

constexpr uint64_t kMaxEntries = 256;

Kind kind_of(uint64_t type) { return static_cast<Kind>(type >> 2); }

void check(bool sound) { require(sound, "its custom options are not a sound FlexBuffer map"); }

}  // namespace

FlexMap::FlexMap(std::span<const std::byte> bytes) : bytes_(bytes) {
  const int64_t end = std::ssize(bytes);
  const auto root_width = static_cast<int64_t>(read(end - 1, 1));
  const uint64_t type = read(end - 2, 1);
  check(kind_of(type) == Kind::kMap);
  values_ = follow(end - 2 - root_width, root_width);
  value_width_ = int64_t{1} << (type & 3);
  keys_ = follow(values_ - 3 * value_width_, value_width_);
  const uint64_t key_width = read(values_ - 2 * value_width_, value_width_);
  const uint64_t size = read(values_ - value_width_, value_width_);
  check(key_width <= sizeof(uint64_t) && size <= kMaxEntries);
  key_width_ = static_cast<int64_t>(key_width);
  size_ = static_cast<int64_t>(size);
}

double FlexMap::real(std::string_view key, std::optional<double> otherwise) const {
  for (int64_t i = 0; i < size_; ++i) {
    if (!has_key(i, key)) continue;
    if (const auto value = number(i)) return *value;
    fail("the option '{}' is not a number", key);
  }
  if (otherwise) return *otherwise;
  fail("the option '{}' is missing", key);
}

int32_t FlexMap::integer(std::string_view key, std::optional<int32_t> otherwise) const {
  const double value = real(key, otherwise);
  require(value == std::trunc(value) && std::fabs(value) <= std::numeric_limits<int32_t>::max(),
          "the option '{}' is {}, not a 32-bit integer", key, value);
  return static_cast<int32_t>(value);
}

uint64_t FlexMap::read(int64_t at, int64_t width) const {
  check(width > 0 && width <= 8 && at >= 0 && at + width <= std::ssize(bytes_));
  uint64_t value = 0;
  while (width-- > 0) value = value << 8 | std::to_integer<uint64_t>(bytes_[at + width]);
  return value;
}

int64_t FlexMap::follow(int64_t at, int64_t width) const {
  const uint64_t offset = read(at, width);
  check(offset <= static_cast<uint64_t>(at));
  return at - static_cast<int64_t>(offset);
}

bool FlexMap::has_key(int64_t index, std::string_view key) const {
  int64_t at = follow(keys_ + index * key_width_, key_width_);
  for (const char letter : key) {
    if (read(at++, 1) != static_cast<uint8_t>(letter)) return false;
  }
  return read(at, 1) == 0;
}

std::optional<double> FlexMap::number(int64_t index) const {
  const uint64_t bits = read(values_ + index * value_width_, value_width_);
  const int64_t unused = 64 - 8 * value_width_;
  switch (kind_of(read(values_ + size_ * value_width_ + index, 1))) {
    case Kind::kInt: return static_cast<double>(static_cast<int64_t>(bits << unused) >> unused);
    case Kind::kUint:
    case Kind::kBool: return static_cast<double>(bits);
    case Kind::kFloat:
      check(value_width_ >= 4);
      return value_width_ == 4 ? std::bit_cast<float>(static_cast<uint32_t>(bits))
                               : std::bit_cast<double>(bits);
    default: return std::nullopt;
  }
}

}  // namespace ferrule::tflite
