// This program counts every allocation of the library, and makes chosen ones fail.

#include <gtest/gtest.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <new>

#include "api/models.h"

namespace {

std::atomic<int64_t> attempts = 0;
std::atomic<int64_t> aligned_bytes = 0;  ///< Ever given by posix_memalign: weights and tensors.
std::atomic<int64_t> live = 0;           ///< From `new`, which owns those too.
std::atomic<int64_t> first_to_fail = -1;
std::atomic<int64_t> last_to_fail = -1;

bool may_allocate() {
  const int64_t attempt = attempts++;
  return attempt < first_to_fail || attempt > last_to_fail;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the linker chooses these names.
extern "C" int __real_posix_memalign(void** memory, size_t alignment, size_t size);
extern "C" int __wrap_posix_memalign(void** memory, size_t alignment, size_t size) {
  if (!may_allocate()) return ENOMEM;
  aligned_bytes += static_cast<int64_t>(size);
  return __real_posix_memalign(memory, alignment, size);
}
// NOLINTEND(readability-identifier-naming)

void* operator new(size_t size, std::align_val_t alignment) {
  void* memory = nullptr;
  if (!may_allocate() ||
      __real_posix_memalign(&memory, static_cast<size_t>(alignment), size) != 0) {
    throw std::bad_alloc();
  }
  ++live;
  return memory;
}
void* operator new(size_t size) {
  return operator new(size, std::align_val_t{alignof(std::max_align_t)});
}
void* operator new(size_t size, const std::nothrow_t& /*tag*/) noexcept try {
  return operator new(size);
} catch (const std::bad_alloc&) {
  return nullptr;
}
[[gnu::noinline]] void operator delete(void* memory) noexcept {
  if (memory != nullptr) --live;
  std::free(memory);
}
void operator delete(void* memory, size_t /*size*/) noexcept { operator delete(memory); }
void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept {
  operator delete(memory);
}
void operator delete(void* memory, size_t /*size*/, std::align_val_t /*alignment*/) noexcept {
  operator delete(memory);
}

namespace ferrule::testing {
namespace {

const Extents kShape{1, 3, 6, 6};

/// A whole life through the C API, in which a call that lacks memory is made again. Gives the
/// results, and counts the calls that failed.
std::vector<float> persevere(const std::string& file, std::vector<float>& x, int64_t failing,
                             int64_t failures_in_a_row, int& failed_calls) {
  first_to_fail = attempts + failing;
  last_to_fail = first_to_fail + failures_in_a_row - 1;
  const auto retry = [&](auto function, auto... args) {
    ferrule_status status = function(args...);
    if (status == FERRULE_OK) return;
    last_to_fail = -1;
    ++failed_calls;
    ASSERT_EQ(status, FERRULE_ERROR_MEMORY) << failing << ": " << ferrule_last_error();
    ASSERT_EQ(function(args...), FERRULE_OK) << failing << ": " << ferrule_last_error();
  };

  ferrule_model* model = nullptr;
  ferrule_session* session = nullptr;
  const ferrule_ports* ports = nullptr;
  const ferrule_placement* placement = nullptr;
  const ferrule_options options{.size = sizeof options, .threads = 2};
  const ferrule_tensor input{FERRULE_FLOAT32, 4, {1, 3, 6, 6}, x.data(), x.size() * sizeof(float)};
  std::array<Tensor, 2> results;
  auto* const outputs = reinterpret_cast<ferrule_tensor*>(results.data());

  retry(ferrule_model_load_memory, file.data(), file.size(), &model);
  retry(ferrule_session_create, model, &options, &session);
  for (int i = 0; i < 2; ++i) retry(ferrule_session_run, session, &input, 1, outputs, 2);
  retry(ferrule_session_outputs, session, &ports);
  retry(ferrule_session_profile, session, &input, 1, 1, &placement);
  ferrule_placement_free(placement);
  ferrule_ports_free(ports);
  ferrule_session_free(session);
  ferrule_model_free(model);
  last_to_fail = -1;
  return flattened(results);
}

TEST(Allocation, EachFailureInTurnGivesAStatusLeaksNothingAndLeavesAllUsable) {
  const std::string file = conv_net({-1, 3, 6, 6});
  std::vector<float> x = noise(kShape);
  int failed_calls = 0;
  const std::vector<float> expected = persevere(file, x, 0, 0, failed_calls);
  const int64_t start = attempts;
  persevere(file, x, 0, 0, failed_calls);
  const int64_t total = attempts - start;

  for (const int64_t in_a_row : {1, 1'000'000}) {
    failed_calls = 0;
    for (int64_t failing = 0; failing < total; ++failing) {
      const int64_t before = live;
      ASSERT_EQ(persevere(file, x, failing, in_a_row, failed_calls), expected) << failing;
      ASSERT_EQ(live, before) << failing;
    }
    EXPECT_GT(failed_calls, total * 9 / 10);  // A stable sort, for one, does without.
  }
}

TEST(Allocation, WarmRunsAllocateNothing) {
  const Session session(load(conv_net({-1, 3, 6, 6})), {.threads = 2});
  const std::vector<float> small = noise(kShape);
  const std::vector<float> large = noise({2, 3, 6, 6});
  const std::array inputs{Tensor(small, kShape), Tensor(large, {2, 3, 6, 6})};
  std::vector<float> room(16);
  std::array outputs{std::array{Tensor(), Tensor(room, {1, 8, 1, 1})},
                     std::array{Tensor(), Tensor(room, {2, 8, 1, 1})}};
  const auto run = [&](int times) {
    for (int i = 0; i < times; ++i) session.run({&inputs[i / 10 % 2], 1}, outputs[i / 10 % 2]);
  };
  run(40);
  const int64_t before = attempts;
  run(100'000);
  EXPECT_EQ(attempts, before);
}

TEST(Allocation, EverNewShapesAndResultsDoNotGrowMemory) {
  const Session session(load(doubler({-1})), {.threads = 1});
  const std::vector<float> x(4000);
  const auto run = [&](int64_t first, int64_t end) {
    for (int64_t size = first; size < end; ++size) session.run(Tensor(x, {size}));
  };
  run(1000, 2500);
  const int64_t before = live;
  run(2500, 4000);
  EXPECT_LE(live, before + before / 100);
}

TEST(Allocation, SessionsOfOneModelShareItsPackedWeights) {
  const std::string file = conv_net({1, 128, 2, 2}, 128);
  const Model model = load(file);
  const int64_t loaded = aligned_bytes;
  const Session first(model, {.threads = 1});
  const int64_t packed = aligned_bytes;
  const Session second(model, {.threads = 1});
  EXPECT_GT(packed - loaded, file.size() * 9 / 10);
  EXPECT_LT(aligned_bytes - packed, file.size() / 4);
}

}  // namespace
}  // namespace ferrule::testing
