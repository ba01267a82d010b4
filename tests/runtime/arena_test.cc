#include "runtime/arena.h"

#include <gtest/gtest.h>

#include <random>

namespace ferrule {
namespace {

TEST(Arena, AChainNeedsTwoBuffers) {
  std::vector<Lifetime> buffers(100);
  for (int i = 0; i < 100; ++i) buffers[i] = {1024, i, i + 1};
  EXPECT_EQ(plan_arena(buffers).bytes, 2048);
}

TEST(Arena, BuffersThatLiveTogetherNeverOverlap) {
  std::mt19937 random(1);
  std::uniform_int_distribution<int64_t> number(1, 30);
  for (int round = 0; round < 50; ++round) {
    std::vector<Lifetime> buffers(round < 48 ? 60 : 1200);  // Some are crowded.
    for (Lifetime& buffer : buffers) {
      buffer = {number(random) * 37, number(random)};
      buffer.last = buffer.first + number(random) / 4;
    }
    const auto [offsets, bytes] = plan_arena(buffers);
    for (size_t a = 0; a < buffers.size(); ++a) {
      ASSERT_EQ(offsets[a] % 64, 0);
      ASSERT_LE(offsets[a] + buffers[a].bytes, bytes);
      for (size_t b = 0; b < a; ++b) {
        if (buffers[a].last < buffers[b].first || buffers[b].last < buffers[a].first) continue;
        ASSERT_TRUE(offsets[a] + buffers[a].bytes <= offsets[b] ||
                    offsets[b] + buffers[b].bytes <= offsets[a]);
      }
    }
  }
}

}  // namespace
}  // namespace ferrule
