#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <type_traits>
#include <utility>

#include "base/blob.h"
#include "base/memory.h"

namespace ferrule {

/// An array of plain data that starts on a cache line: in memory that can be locked,
/// or in a file. Copies share the items. T should have no padding, since files keep it.
template <class T>
class Packed {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  Packed() = default;
  /// `count` zeroed items, to be filled in through `writable`.
  explicit Packed(int64_t count) {
    const size_t bytes = count * sizeof(T);
    if (count > 0) blob_ = {Slab::allocate(static_cast<int64_t>(bytes)), bytes};
  }
  explicit Packed(std::span<const T> items) : Packed(std::ssize(items)) {
    std::ranges::copy(items, writable().begin());
  }
  explicit Packed(Blob blob) : blob_(std::move(blob)) {}

  /// Only for whoever allocated the items, before anyone reads them.
  std::span<T> writable() { return {const_cast<T*>(data()), static_cast<size_t>(size())}; }

  /// Null if it is empty.
  const T* data() const { return reinterpret_cast<const T*>(blob_.data.get()); }
  int64_t size() const { return static_cast<int64_t>(blob_.size / sizeof(T)); }
  bool empty() const { return size() == 0; }
  const T* begin() const { return data(); }
  const T* end() const { return data() + size(); }
  const T& operator[](int64_t index) const { return data()[index]; }

  const Blob& blob() const { return blob_; }

 private:
  Blob blob_;
};

}  // namespace ferrule
