#include "runtime/arena.h"

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>

#include "base/arithmetic.h"
#include "base/memory.h"

namespace ferrule {
namespace {

std::vector<size_t> indices(size_t count) {
  std::vector<size_t> result(count);
  std::iota(result.begin(), result.end(), 0);
  return result;
}

/// For each buffer, the others that are alive with it: a sweep, so that long graphs stay linear.
std::vector<std::vector<size_t>> find_rivals(std::span<const Lifetime> buffers) {
  std::vector<size_t> order = indices(buffers.size());
  std::ranges::stable_sort(order, {}, [&](size_t i) { return buffers[i].first; });
  std::vector<std::vector<size_t>> rivals(buffers.size());
  std::vector<size_t> alive;
  for (const size_t born : order) {
    std::erase_if(alive, [&](size_t i) { return buffers[i].last < buffers[born].first; });
    for (const size_t other : alive) rivals[other].push_back(born);
    rivals[born] = alive;
    alive.push_back(born);
  }
  return rivals;
}

}  // namespace

// Largest first, each into the lowest gap that its rivals leave.
ArenaLayout plan_arena(std::span<const Lifetime> buffers) {
  constexpr int64_t kUnplaced = -1;
  const auto size = [&](size_t i) { return round_up(buffers[i].bytes, kCacheLine); };
  const auto rivals = find_rivals(buffers);
  std::vector<size_t> order = indices(buffers.size());
  std::ranges::stable_sort(order, std::greater{}, size);

  ArenaLayout layout{std::vector<int64_t>(buffers.size(), kUnplaced)};
  for (const size_t buffer : order) {
    std::multimap<int64_t, int64_t> taken;
    for (const size_t rival : rivals[buffer]) {
      if (layout.offsets[rival] != kUnplaced) taken.emplace(layout.offsets[rival], size(rival));
    }
    int64_t offset = 0;
    for (const auto& [start, bytes] : taken) {
      if (start >= offset + size(buffer)) break;
      offset = std::max(offset, start + bytes);
    }
    layout.offsets[buffer] = offset;
    layout.bytes = std::max(layout.bytes, offset + size(buffer));
  }
  return layout;
}

}  // namespace ferrule
