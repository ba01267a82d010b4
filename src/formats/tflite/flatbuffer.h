#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <vector>

// A FlatBuffers reader that checks every access, so it needs no schema to verify the file against.

namespace ferrule::tflite {

static_assert(std::endian::native == std::endian::little);

/// The bytes of a file, and an allowance for what is copied out of them.
class FlatBuffer {
 public:
  explicit FlatBuffer(std::span<const std::byte> bytes);

  /// Throws unless the range is within the file.
  std::span<const std::byte> view(int64_t start, int64_t size) const;

  template <class T>
  T load(int64_t position) const {
    T value;
    std::memcpy(&value, view(position, sizeof(T)).data(), sizeof(T));
    return value;
  }

  /// Where the offset that is stored at `position` points.
  int64_t follow(int64_t position) const { return position + load<uint32_t>(position); }

  /// Accounts for a copy. Offsets can share their target, so a small file could ask for any number.
  void spend(int64_t size);

 private:
  std::span<const std::byte> bytes_;
  int64_t allowance_;
};

/// Fields are numbered as the schema lists them, from 0. An absent one reads as zero or empty, and
/// so do all the fields of an absent table.
class Table {
 public:
  static Table root(FlatBuffer& file) { return {file, file.follow(0)}; }

  bool has(int field) const { return find(field) != kAbsent; }

  template <class T>
  T scalar(int field, T otherwise = {}) const {
    const int64_t position = find(field);
    return position == kAbsent ? otherwise : file_->load<T>(position);
  }
  int32_t integer(int field) const { return scalar<int32_t>(field); }
  uint8_t byte(int field) const { return scalar<uint8_t>(field); }
  bool flag(int field) const { return byte(field) != 0; }

  /// A vector of `Stored`.
  template <class Stored, class Result = Stored>
  std::vector<Result> list(int field) const {
    const Items items = copied_items(field, sizeof(Stored));
    std::vector<Result> result(items.count);
    for (int64_t i = 0; i < items.count; ++i) {
      result[i] = file_->load<Stored>(items.start + i * int64_t{sizeof(Stored)});
    }
    return result;
  }

  std::string string(int field) const;
  /// A vector of bytes, in place.
  std::span<const std::byte> bytes(int field) const;
  Table table(int field) const;
  std::vector<Table> tables(int field) const;

 private:
  static constexpr int64_t kAbsent = -1;

  struct Items {
    int64_t start = 0;
    int64_t count = 0;
  };

  Table(FlatBuffer& file, int64_t position) : file_(&file), position_(position) {}

  int64_t find(int field) const;
  Items items(int field) const;
  Items copied_items(int field, int64_t item_size) const;

  FlatBuffer* file_;
  int64_t position_;
};

}  // namespace ferrule::tflite
