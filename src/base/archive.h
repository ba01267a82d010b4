#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "base/packed.h"

namespace ferrule {

/// Values in the form that files keep. Arrays stay apart, so that they need never be copied.
struct Record {
  Blob fields;
  std::vector<Blob> arrays;
};

/// Writes values to a Record, or reads them back, so that one function lists a struct for both:
///
///     void members(Archive& archive) { archive(panels, sums, depth); }
///
/// It takes numbers, enums, strings, Blobs, Records, Packed arrays, structs with `members`, and
/// vectors, maps and optionals of these. Reading throws if the record runs out, but does not judge
/// the values.
class Archive {
 public:
  template <class... Values>
  static Record write(const Values&... values) {
    Archive archive(nullptr);
    archive(const_cast<Values&>(values)...);  // Writing changes nothing.
    return archive.finish();
  }

  /// Into values that are as their default constructors left them.
  template <class... Values>
  static void read(const Record& record, Values&... values) {
    Archive archive(&record);
    archive(values...);
  }

  bool reading() const { return source_ != nullptr; }

  template <class... Values>
  void operator()(Values&... values) {
    (transfer(values), ...);
  }

  /// Writes the length of a list, or gives the one that it reads. Every item must take a byte at
  /// least, so that a damaged length cannot ask for much memory.
  size_t transfer_count(size_t count);

 private:
  explicit Archive(const Record* source) : source_(source) {}

  Record finish();

  void transfer_bytes(void* data, size_t size);

  void transfer(bool& value);
  void transfer(std::string& text);
  void transfer(Blob& blob);
  void transfer(Record& record) { (*this)(record.fields, record.arrays); }

  template <class T>
  void transfer(T& value) {
    if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T>) {
      transfer_bytes(&value, sizeof value);
    } else {
      value.members(*this);
    }
  }

  template <class T>
  void transfer(Packed<T>& array) {
    Blob blob = array.blob();
    transfer(blob);
    if (reading()) array = Packed<T>(std::move(blob));
  }

  template <class T>
  void transfer(std::vector<T>& items) {
    const size_t count = transfer_count(items.size());
    if (reading()) items.resize(count);
    if constexpr (std::is_arithmetic_v<T>) {
      transfer_bytes(items.data(), items.size() * sizeof(T));
    } else {
      for (T& item : items) transfer(item);
    }
  }

  template <class Key, class T>
  void transfer(std::map<Key, T>& items) {
    const size_t count = transfer_count(items.size());
    for (auto& [key, item] : items) (*this)(const_cast<Key&>(key), item);
    for (size_t i = 0; reading() && i < count; ++i) {
      std::pair<Key, T> entry;
      (*this)(entry.first, entry.second);
      items.insert(std::move(entry));
    }
  }

  template <class T>
  void transfer(std::optional<T>& value) {
    bool present = value.has_value();
    transfer(present);
    if (present) transfer(value ? *value : value.emplace());
  }

  const Record* source_;
  size_t next_field_ = 0;
  size_t next_array_ = 0;
  std::string written_fields_;
  std::vector<Blob> written_arrays_;
};

}  // namespace ferrule
