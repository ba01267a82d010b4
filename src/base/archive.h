#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "base/packed.h"

namespace ferrule {

/// Values in the form that files keep. Arrays stay apart, so that they need never be copied.
struct Record {
  std::string fields;
  std::vector<Blob> arrays;
};

/// Writes values to a Record, or reads them back, so that one function lists a struct for both:
///
///     void members(Archive& archive) { archive(panels, sums, depth); }
///
/// It takes numbers, enums, strings, Blobs, Packed arrays, structs with `members`, and vectors and
/// optionals of these. Reading throws if the record runs out, but does not judge the values.
class Archive {
 public:
  static Archive writer(Record& record) { return {&record, record}; }
  static Archive reader(const Record& record) { return {nullptr, record}; }

  bool reading() const { return written_ == nullptr; }

  template <class... Values>
  void operator()(Values&... values) {
    (transfer(values), ...);
  }

 private:
  Archive(Record* written, const Record& record) : written_(written), record_(record) {}

  void transfer_bytes(void* data, size_t size);
  /// Every item takes a byte at least, so a count that is read cannot ask for much memory.
  size_t transfer_count(size_t count);

  void transfer(bool& value);
  void transfer(std::string& text);
  void transfer(Blob& blob);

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
    items.resize(transfer_count(items.size()));
    if constexpr (std::is_arithmetic_v<T>) {
      transfer_bytes(items.data(), items.size() * sizeof(T));
    } else {
      for (T& item : items) transfer(item);
    }
  }

  template <class T>
  void transfer(std::optional<T>& value) {
    bool present = value.has_value();
    transfer(present);
    if (present) transfer(value ? *value : value.emplace());
  }

  Record* written_;
  const Record& record_;
  size_t next_field_ = 0;
  size_t next_array_ = 0;
};

}  // namespace ferrule
