#include "base/digest.h"

#include <fmt/core.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace ferrule {

#if defined(__x86_64__)
void digest_with_avx2(const void* data, size_t size, uint64_t* low, uint64_t* high);
#endif

Digest digest_of(std::span<const std::byte> bytes) {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2")) {
    Digest digest;
    digest_with_avx2(bytes.data(), bytes.size(), &digest.low, &digest.high);
    return digest;
  }
#endif
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return {hash.low64, hash.high64};
}

std::string to_string(const Digest& digest) {
  return fmt::format("{:016x}{:016x}", digest.high, digest.low);
}

}  // namespace ferrule
