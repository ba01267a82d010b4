#include "base/memory.h"

#include <sys/mman.h>

#include <cstdlib>
#include <cstring>

#include "base/arithmetic.h"
#include "base/error.h"

namespace ferrule {

std::shared_ptr<std::byte> allocate_bytes(int64_t size) {
  // Kernels walk many planes at once, each on a page of its own; huge pages keep them in the TLB.
  constexpr int64_t kHugePage = int64_t{2} << 20;
  const bool huge = size >= kHugePage;
  void* memory = nullptr;
  require(posix_memalign(&memory, huge ? kHugePage : kCacheLine, size > 0 ? size : 1) == 0,
          "out of memory for {} bytes", size);
  if (huge) madvise(memory, size / kHugePage * kHugePage, MADV_HUGEPAGE);
  std::memset(memory, 0, size);
  return {static_cast<std::byte*>(memory), std::free};
}

}  // namespace ferrule
