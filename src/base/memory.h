#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace ferrule {

inline constexpr int64_t kCacheLine = 64;

/// Zeroed memory that starts on a cache line. Throws an Error when there is not enough.
std::shared_ptr<std::byte> allocate_bytes(int64_t size);

/// While this exists and is enabled, what `allocate_bytes` returns on this thread is locked in RAM
/// until it is freed, or an Error says that the system refused. The innermost guard decides.
class LockedAllocations {
 public:
  explicit LockedAllocations(bool enabled);
  ~LockedAllocations();
  LockedAllocations(const LockedAllocations&) = delete;
  LockedAllocations& operator=(const LockedAllocations&) = delete;

 private:
  bool outer_;
};

}  // namespace ferrule
