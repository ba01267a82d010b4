#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace ferrule::tflite {

/// The numbers in a FlexBuffer whose root is a map, as custom operators keep their options. Each
/// read is checked, since the verifier of FlatBuffers 2 lets keys run past the buffer.
class FlexMap {
 public:
  explicit FlexMap(std::span<const std::byte> bytes);

  /// These throw if the value is of another kind, or if it is absent and there is no `otherwise`.
  double real(std::string_view key, std::optional<double> otherwise = {}) const;
  int32_t integer(std::string_view key, std::optional<int32_t> otherwise = {}) const;
  std::vector<int64_t> integers(std::string_view key) const;

 private:
  struct Value {
    int64_t at;
    uint64_t type;
  };

  uint64_t read(int64_t at, int64_t width) const;
  int64_t read_signed(int64_t at, int64_t width) const;
  /// Where the offset stored `at` points.
  int64_t follow(int64_t at, int64_t width) const;
  bool has_key(int64_t index, std::string_view key) const;
  /// The index of `key`, or the size if it is absent.
  int64_t find(std::string_view key) const;
  Value value_of(std::string_view key) const;

  std::span<const std::byte> bytes_;
  int64_t size_ = 0;
  int64_t values_ = 0;
  int64_t value_width_ = 0;
  int64_t keys_ = 0;
  int64_t key_width_ = 0;
};

}  // namespace ferrule::tflite
