#include "formats/tflite/flexbuffer.h"

#include <bit>
#include <cmath>
#include <limits>

#include "base/error.h"

namespace ferrule::tflite {
namespace {

/// A type byte holds one of these above two bits for the width.
enum class Kind : uint8_t {
  kInt = 1,
  kUint = 2,
  kFloat = 3,
  kMap = 9,
  kIntVector = 11,
  kBool = 26
};

// Any number of operators can share their options, so reading them must take little time.
constexpr uint64_t kMaxEntries = 4096;

Kind kind_of(uint64_t type) { return static_cast<Kind>(type >> 2); }
int64_t width_of(uint64_t type) { return int64_t{1} << (type & 3); }

void check(bool sound) { require(sound, "its custom options are not a sound FlexBuffer map"); }

}  // namespace

FlexMap::FlexMap(std::span<const std::byte> bytes) : bytes_(bytes) {
  const int64_t end = std::ssize(bytes);
  const auto root_width = static_cast<int64_t>(read(end - 1, 1));
  const uint64_t type = read(end - 2, 1);
  check(kind_of(type) == Kind::kMap);
  values_ = follow(end - 2 - root_width, root_width);
  value_width_ = width_of(type);
  keys_ = follow(values_ - 3 * value_width_, value_width_);
  const uint64_t key_width = read(values_ - 2 * value_width_, value_width_);
  const uint64_t size = read(values_ - value_width_, value_width_);
  check(key_width <= sizeof(uint64_t) && size <= kMaxEntries);
  key_width_ = static_cast<int64_t>(key_width);
  size_ = static_cast<int64_t>(size);
}

double FlexMap::real(std::string_view key, std::optional<double> otherwise) const {
  if (otherwise && find(key) == size_) return *otherwise;
  const auto [at, type] = value_of(key);
  const uint64_t bits = read(at, value_width_);
  switch (kind_of(type)) {
    case Kind::kInt: return static_cast<double>(read_signed(at, value_width_));
    case Kind::kUint:
    case Kind::kBool: return static_cast<double>(bits);
    case Kind::kFloat:
      check(value_width_ >= 4);
      return value_width_ == 4 ? std::bit_cast<float>(static_cast<uint32_t>(bits))
                               : std::bit_cast<double>(bits);
    default: fail("the option '{}' is not a number", key);
  }
}

int32_t FlexMap::integer(std::string_view key, std::optional<int32_t> otherwise) const {
  const double value = real(key, otherwise);
  require(value == std::trunc(value) && std::fabs(value) <= std::numeric_limits<int32_t>::max(),
          "the option '{}' is {}, not a 32-bit integer", key, value);
  return static_cast<int32_t>(value);
}

std::vector<int64_t> FlexMap::integers(std::string_view key) const {
  const auto [at, type] = value_of(key);
  require(kind_of(type) == Kind::kIntVector, "the option '{}' is not a list of integers", key);
  const int64_t first = follow(at, value_width_);
  const int64_t width = width_of(type);
  const uint64_t size = read(first - width, width);
  check(size <= kMaxEntries);
  std::vector<int64_t> list(size);
  for (int64_t i = 0; i < std::ssize(list); ++i) list[i] = read_signed(first + i * width, width);
  return list;
}

uint64_t FlexMap::read(int64_t at, int64_t width) const {
  check(width > 0 && width <= 8 && at >= 0 && at + width <= std::ssize(bytes_));
  uint64_t value = 0;
  while (width-- > 0) value = value << 8 | std::to_integer<uint64_t>(bytes_[at + width]);
  return value;
}

int64_t FlexMap::read_signed(int64_t at, int64_t width) const {
  const int64_t unused = 64 - 8 * width;
  return static_cast<int64_t>(read(at, width) << unused) >> unused;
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

int64_t FlexMap::find(std::string_view key) const {
  int64_t index = 0;
  while (index < size_ && !has_key(index, key)) ++index;
  return index;
}

FlexMap::Value FlexMap::value_of(std::string_view key) const {
  const int64_t index = find(key);
  require(index < size_, "the option '{}' is missing", key);
  return {values_ + index * value_width_, read(values_ + size_ * value_width_ + index, 1)};
}

}  // namespace ferrule::tflite
