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

  static bool enabled();

 private:
  bool outer_;
};

/// While this exists, `Slab::allocate` on this thread carves its results from shared huge pages,
/// which are freed once they all are. It is for many arrays that last equally long.
class Slab {
 public:
  /// For at least `expected` bytes in all.
  explicit Slab(int64_t expected);
  ~Slab();
  Slab(const Slab&) = delete;
  Slab& operator=(const Slab&) = delete;

  /// As `allocate_bytes`, which it falls back on.
  static std::shared_ptr<std::byte> allocate(int64_t size);

 private:
  std::shared_ptr<std::byte> carve(int64_t size);

  int64_t expected_;
  Slab* outer_;
  std::shared_ptr<std::byte> pages_;
  int64_t capacity_ = 0;
  int64_t used_ = 0;
  int64_t earlier_ = 0;  ///< Used of the pages before these.
};

}  // namespace ferrule
