#include "base/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <system_error>
#include <utility>

#include "base/arithmetic.h"
#include "base/error.h"

namespace ferrule {
namespace {

thread_local bool locking = false;

/// Gives `size` zeroed bytes, for `std::free`.
std::byte* allocate_aligned(int64_t size, int64_t alignment) {
  // Kernels walk many planes at once, each on a page of its own; huge pages keep them in the TLB.
  constexpr int64_t kHugePage = int64_t{2} << 20;
  const bool huge = size >= kHugePage;
  void* memory = nullptr;
  if (posix_memalign(&memory, huge ? kHugePage : alignment, std::max<int64_t>(size, 1)) != 0) {
    fail(Fault::kMemory, "out of memory for {} bytes", size);
  }
  if (huge) madvise(memory, size / kHugePage * kHugePage, MADV_HUGEPAGE);
  std::memset(memory, 0, size);
  return static_cast<std::byte*>(memory);
}

std::shared_ptr<std::byte> allocate_locked(int64_t size) {
  // Locks are on whole pages and are not counted, so no two allocations may share a page.
  const int64_t page = sysconf(_SC_PAGESIZE);
  const int64_t bytes = round_up(size, page);
  const auto release = [bytes](std::byte* memory) {
    munlock(memory, bytes);
    std::free(memory);
  };
  std::shared_ptr<std::byte> memory(allocate_aligned(bytes, page), release);
  if (mlock(memory.get(), bytes) != 0) {
    fail(Fault::kSystem,
         "cannot lock {} more bytes in memory ({}): raise RLIMIT_MEMLOCK, as with `ulimit -l`",
         bytes, std::generic_category().message(errno));
  }
  return memory;
}

}  // namespace

std::shared_ptr<std::byte> allocate_bytes(int64_t size) {
  if (locking) return allocate_locked(size);
  return {allocate_aligned(size, kCacheLine), std::free};
}

LockedAllocations::LockedAllocations(bool enabled) : outer_(std::exchange(locking, enabled)) {}

LockedAllocations::~LockedAllocations() { locking = outer_; }

}  // namespace ferrule
