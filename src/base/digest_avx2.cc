// The same hash at over twice the speed. This file is compiled for AVX2, so it includes nothing
// whose inline functions the linker could share with other files.

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace ferrule {

void digest_with_avx2(const void* data, size_t size, uint64_t* low, uint64_t* high) {
  const XXH128_hash_t hash = XXH3_128bits(data, size);
  *low = hash.low64;
  *high = hash.high64;
}

}  // namespace ferrule
