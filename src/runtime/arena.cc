#include "runtime/arena.h"

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>
#include <utility>

#include "base/arithmetic.h"
#include "base/memory.h"

namespace ferrule {
namespace {

std::vector<size_t> indices(size_t count) {
  std::vector<size_t> result(count);
  std::iota(result.begin(), result.end(), 0);
  return result;
}

struct Rivalry {
  std::vector<std::vector<size_t>> rivals;  ///< For each buffer, the others that are alive with it.
  std::vector<bool> apart;  ///< Shares memory with no other, so it has no need of rivals.
};

/// One sweep. Where very many buffers are alive at once, the longest-lived are set apart, so that
/// wide graphs stay linear as well as long ones.
Rivalry find_rivals(std::span<const Lifetime> buffers) {
  constexpr size_t kMaxAlive = 128;
  std::vector<size_t> order = indices(buffers.size());
  std::ranges::stable_sort(order, {}, [&](size_t i) { return buffers[i].first; });
  Rivalry result{std::vector<std::vector<size_t>>(buffers.size()),
                 std::vector<bool>(buffers.size())};
  std::vector<size_t> alive;
  for (const size_t born : order) {
    std::erase_if(alive, [&](size_t i) { return buffers[i].last < buffers[born].first; });
    alive.push_back(born);
    if (alive.size() > kMaxAlive) {
      const auto longest =
          std::ranges::max_element(alive, {}, [&](size_t i) { return buffers[i].last; });
      result.apart[*longest] = true;
      alive.erase(longest);
    }
    if (result.apart[born]) continue;
    result.rivals[born].assign(alive.begin(), alive.end() - 1);
    for (const size_t other : result.rivals[born]) result.rivals[other].push_back(born);
  }
  return result;
}

}  // namespace

// Largest first, each into the lowest gap that its rivals leave.
ArenaLayout plan_arena(std::span<const Lifetime> buffers) {
  constexpr int64_t kUnplaced = -1;
  const auto size = [&](size_t i) { return round_up(buffers[i].bytes, kCacheLine); };
  const auto [rivals, apart] = find_rivals(buffers);
  std::vector<size_t> order = indices(buffers.size());
  std::ranges::stable_sort(order, std::greater{}, size);

  ArenaLayout layout{std::vector<int64_t>(buffers.size(), kUnplaced)};
  for (const size_t buffer : order) {
    if (apart[buffer]) continue;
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
  for (const size_t buffer : order) {
    if (apart[buffer])
      layout.offsets[buffer] = std::exchange(layout.bytes, layout.bytes + size(buffer));
  }
  return layout;
}

}  // namespace ferrule
