#pragma once

#include <flatbuffers/flatbuffers.h>

#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <vector>

// Reads FlatBuffers by field number and verifies each field as it is read, so it needs no schema.

namespace ferrule::tflite {

/// The bytes of a file, and an allowance for what is copied out of them.
class FlatBuffer {
 public:
  explicit FlatBuffer(std::span<const std::byte> bytes);

  /// Throws unless the range is within the file.
  std::span<const std::byte> view(int64_t start, int64_t size) const;

 private:
  friend class Table;

  void check(bool verified) const;
  /// Accounts for a copy. Offsets can share their target, so a small file could ask for any number.
  void spend(size_t size);

  std::span<const std::byte> bytes_;
  flatbuffers::Verifier verifier_;
  int64_t allowance_;
};

/// Fields are numbered as the schema lists them, from 0. An absent one reads as zero or empty, and
/// so do all the fields of an absent table.
class Table {
 public:
  static Table root(FlatBuffer& file);

  bool has(int field) const { return table_ != nullptr && table_->CheckField(slot(field)); }

  template <class T>
  T scalar(int field, T otherwise = {}) const {
    if (!has(field)) return otherwise;
    file_->check(table_->VerifyField<T>(file_->verifier_, slot(field), 1));
    return read<T>(table_->GetAddressOf(slot(field)));
  }
  int32_t integer(int field) const { return scalar<int32_t>(field); }
  uint8_t byte(int field) const { return scalar<uint8_t>(field); }
  bool flag(int field) const { return byte(field) != 0; }

  /// A vector of `Stored`.
  template <class Stored, class Result = Stored>
  std::vector<Result> list(int field) const {
    const std::span<const std::byte> stored = items(field, sizeof(Stored));
    file_->spend(stored.size());
    std::vector<Result> result(stored.size() / sizeof(Stored));
    for (size_t i = 0; i < result.size(); ++i)
      result[i] = read<Stored>(&stored[i * sizeof(Stored)]);
    return result;
  }

  std::string string(int field) const;
  /// A vector of bytes, in place.
  std::span<const std::byte> bytes(int field) const { return items(field, 1); }
  Table table(int field) const;
  std::vector<Table> tables(int field) const;

 private:
  /// The table that the offset stored at `offset` points to; an absent one, for null.
  Table(FlatBuffer& file, const void* offset);

  static flatbuffers::voffset_t slot(int field) {
    return flatbuffers::FieldIndexToOffset(static_cast<flatbuffers::voffset_t>(field));
  }

  /// Real files do not always align their 64-bit numbers.
  template <class T>
  static T read(const void* address) {
    T value;
    std::memcpy(&value, address, sizeof value);
    return flatbuffers::EndianScalar(value);
  }

  std::span<const std::byte> items(int field, size_t item_size) const;

  FlatBuffer* file_;
  const flatbuffers::Table* table_ = nullptr;
};

}  // namespace ferrule::tflite
