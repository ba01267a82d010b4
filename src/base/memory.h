#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace ferrule {

inline constexpr int64_t kCacheLine = 64;

/// Zeroed memory that starts on a cache line. Throws an Error when there is not enough.
std::shared_ptr<std::byte> allocate_bytes(int64_t size);

}  // namespace ferrule
