#pragma once

#include <cstddef>
#include <deque>
#include <vector>

namespace ferrule::api {

/// Structs that C reaches through an array of pointers, so that later versions may lengthen them.
template <class Struct>
class PointerArray {
 public:
  PointerArray() = default;
  PointerArray(const PointerArray&) = delete;
  PointerArray& operator=(const PointerArray&) = delete;

  void add(const Struct& item) { pointers_.push_back(&items_.emplace_back(item)); }

  const Struct* const* data() const { return pointers_.data(); }
  size_t size() const { return pointers_.size(); }

 private:
  std::deque<Struct> items_;
  std::vector<const Struct*> pointers_;
};

}  // namespace ferrule::api
