#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "base/archive.h"

namespace ferrule {

/// XXH3's 128 bits. It tells contents apart and detects damage, but does not resist forgery.
struct Digest {
  uint64_t low = 0;
  uint64_t high = 0;

  void members(Archive& archive) { archive(low, high); }
  auto operator<=>(const Digest&) const = default;
};

Digest digest_of(std::span<const std::byte> bytes);

/// 32 hexadecimal digits.
std::string to_string(const Digest& digest);

}  // namespace ferrule
