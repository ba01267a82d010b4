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

// Kernels walk many planes at once, each on a page of its own, and huge pages keep them in the TLB.
// They also take a sixth of the time to touch first, which is much of a load.
constexpr int64_t kHugePage = int64_t{2} << 20;
/// The least that is worth a huge page, all of which becomes resident.
constexpr int64_t kMostOfHugePage = kHugePage * 3 / 4;

// AddressSanitizer guards only what comes from the heap.
#if defined(__SANITIZE_ADDRESS__)
constexpr bool kHeapOnly = true;
#elif defined(__has_feature)
constexpr bool kHeapOnly = __has_feature(address_sanitizer);
#else
constexpr bool kHeapOnly = false;
#endif

thread_local bool locking = false;
thread_local Slab* current_slab = nullptr;

/// Gives `size` zeroed bytes, for `std::free`.
std::byte* allocate_aligned(int64_t size, int64_t alignment) {
  void* memory = nullptr;
  if (posix_memalign(&memory, alignment, std::max<int64_t>(size, 1)) != 0) {
    fail(Fault::kMemory, "out of memory for {} bytes", size);
  }
  std::memset(memory, 0, size);
  return static_cast<std::byte*>(memory);
}

/// Pages from a huge one's boundary on, which are not resident until touched, nor once freed.
std::shared_ptr<std::byte> allocate_pages(int64_t size) {
  const int64_t reserved = round_up(size, kHugePage) + kHugePage;
  void* const start =
      mmap(nullptr, reserved, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) fail(Fault::kMemory, "out of memory for {} bytes", size);
  const uintptr_t gap = -reinterpret_cast<uintptr_t>(start) % kHugePage;
  return {static_cast<std::byte*>(start) + gap, [=](std::byte*) { munmap(start, reserved); }};
}

/// Asks for huge pages wherever the first `size` bytes from allocate_pages fill most of one.
void advise_huge(std::byte* pages, int64_t size) {
  madvise(pages, (size + kHugePage - kMostOfHugePage) / kHugePage * kHugePage, MADV_HUGEPAGE);
}

std::shared_ptr<std::byte> allocate_unlocked(int64_t size, int64_t alignment) {
  if (kHeapOnly || size < kMostOfHugePage) return {allocate_aligned(size, alignment), std::free};
  std::shared_ptr<std::byte> pages = allocate_pages(size);
  advise_huge(pages.get(), size);
  return pages;
}

std::shared_ptr<std::byte> allocate_locked(int64_t size) {
  // Locks are on whole pages and are not counted, so no two allocations may share a page.
  const int64_t page = sysconf(_SC_PAGESIZE);
  const int64_t bytes = round_up(size, page);
  const std::shared_ptr<std::byte> memory = allocate_unlocked(bytes, page);
  if (mlock(memory.get(), bytes) != 0) {
    fail(Fault::kSystem,
         "cannot lock {} more bytes in memory ({}): raise RLIMIT_MEMLOCK, as with `ulimit -l`",
         bytes, std::generic_category().message(errno));
  }
  return {memory.get(), [memory, bytes](std::byte* start) { munlock(start, bytes); }};
}

}  // namespace

std::shared_ptr<std::byte> allocate_bytes(int64_t size) {
  return locking ? allocate_locked(size) : allocate_unlocked(size, kCacheLine);
}

LockedAllocations::LockedAllocations(bool enabled) : outer_(std::exchange(locking, enabled)) {}

LockedAllocations::~LockedAllocations() { locking = outer_; }

bool LockedAllocations::enabled() { return locking; }

Slab::Slab(int64_t expected) : expected_(expected), outer_(std::exchange(current_slab, this)) {}

Slab::~Slab() { current_slab = outer_; }

std::shared_ptr<std::byte> Slab::allocate(int64_t size) {
  const bool suits = current_slab != nullptr && current_slab->expected_ >= kMostOfHugePage;
  return suits && !locking && !kHeapOnly ? current_slab->carve(round_up(size, kCacheLine))
                                         : allocate_bytes(size);
}

std::shared_ptr<std::byte> Slab::carve(int64_t size) {
  // Beyond what was expected, a huge page that stays half empty must be a small share of the whole.
  constexpr int64_t kManyPages = 6 * kHugePage;
  if (size > capacity_ - used_) {
    capacity_ = std::max(size, 2 * expected_) + kManyPages;
    pages_ = allocate_pages(capacity_);
    earlier_ += std::exchange(used_, 0);
  }
  const int64_t start = std::exchange(used_, used_ + size);
  if (ceil_div(start, kHugePage) != ceil_div(used_, kHugePage)) {
    const bool many = earlier_ + used_ >= kManyPages;
    advise_huge(pages_.get(),
                many ? round_up(used_, kHugePage) : std::max(used_, expected_ - earlier_));
  }
  return {pages_, pages_.get() + start};
}

}  // namespace ferrule
