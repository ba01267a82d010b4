#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace ferrule {

/// Immutable bytes with shared ownership.
struct Blob {
  std::shared_ptr<const std::byte> data;
  size_t size = 0;

  static Blob of(std::string text) {
    const auto owner = std::make_shared<std::string>(std::move(text));
    return {{owner, reinterpret_cast<const std::byte*>(owner->data())}, owner->size()};
  }

  std::span<const std::byte> bytes() const { return {data.get(), size}; }
  std::string_view text() const { return {reinterpret_cast<const char*>(data.get()), size}; }

  /// `count` bytes from `offset` on, which must lie within these. They keep the whole alive.
  Blob part(size_t offset, size_t count) const { return {{data, data.get() + offset}, count}; }
};

}  // namespace ferrule
