// How sessions live within their host: its float mode, memory limits and forks.

#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cfenv>
#include <cstring>
#include <fstream>
#include <limits>
#include <optional>
#include <thread>

#include "api/models.h"

namespace ferrule::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::IsNan;

using Limits = std::numeric_limits<float>;

#ifdef __SANITIZE_ADDRESS__
constexpr bool kSanitized = true;
#else
constexpr bool kSanitized = false;
#endif

/// Whether `body` returns true in a child process. One that hangs is killed.
template <class Body>
bool holds_in_child(Body body) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    [&]() noexcept { _exit(body() ? 0 : 1); }();
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

int64_t locked_kib() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmLck:") {
  }
  int64_t kib = -1;
  status >> kib;
  return kib;
}

const Extents kShape{1, 16, 24, 24};

TEST(Floats, NanAndInfinityPassThroughAndDenormalsCountAsZero) {
  const std::vector x{Limits::quiet_NaN(), -Limits::infinity(), Limits::denorm_min(), 1.0F};
  for (const char* backend : {"cpu", "reference"}) {
    const Session session(load(doubler({4})), {.backend = backend});
    EXPECT_THAT(flattened(session.run(Tensor(x, {4}))),
                ElementsAre(IsNan(), -Limits::infinity(), 0, 2));
  }
}

TEST(Floats, NothingOfABadInputRemainsInTheNextRun) {
  const Session session(load(conv_net(kShape)), {.threads = 2});
  const std::vector<float> x = noise(kShape);
  const std::vector<float> expected = flattened(session.run(Tensor(x, kShape)));
  for (const float bad : {Limits::quiet_NaN(), Limits::infinity(), Limits::denorm_min()}) {
    const std::vector poison(x.size(), bad);
    session.run(Tensor(poison, kShape));
    EXPECT_EQ(flattened(session.run(Tensor(x, kShape))), expected);
  }
}

TEST(Floats, TheCallersModeNeitherMattersNorChanges) {
  const std::string file = conv_net(kShape);
  const std::vector<float> x = noise(kShape);
  const std::vector infinite(x.size(), Limits::infinity());
  const std::vector<float> expected = flattened(Session(load(file)).run(Tensor(x, kShape)));
  EXPECT_TRUE(holds_in_child([&] {
    std::fesetround(FE_UPWARD);
    feenableexcept(FE_INVALID | FE_OVERFLOW);
    femode_t before{};
    fegetmode(&before);
    const Session session(load(file), {.threads = 2});
    session.run(Tensor(infinite, kShape));
    const bool same = flattened(session.run(Tensor(x, kShape))) == expected;
    femode_t after{};
    fegetmode(&after);
    return same && std::memcmp(&before, &after, sizeof before) == 0;
  }));
}

TEST(Fork, AChildRunsCompilesAndFreesWhileTheParentCarriesOn) {
  const Model model = load(conv_net({-1, 16, 24, 24}));
  const std::vector<float> x = noise({2, 16, 24, 24});
  const Tensor one(x, kShape);
  const Tensor two(x, {2, 16, 24, 24});
  // A worker that is still starting may hold one of the sanitizer's locks.
  std::optional<Session> session(std::in_place, model, Options{.threads = kSanitized ? 1 : 3});
  const std::vector<float> expected = flattened(session->run(one));
  const auto works = [&] { return flattened(session->run(one)) == expected; };

  EXPECT_TRUE(holds_in_child([&] { return session.reset(), true; }));
  EXPECT_TRUE(holds_in_child([&] {
    const bool worked = works() && session->run(two)[0].shape()[0] == 2 && holds_in_child(works);
    session.reset();
    return worked;
  }));
  EXPECT_TRUE(works());
}

TEST(Fork, AChildInheritsNoLockFromThreadsThatWereRunning) {
  if (kSanitized) GTEST_SKIP() << "the sanitizer's own allocator does not survive such a fork";
  const Session session(load(conv_net(kShape)), {.threads = 2});
  const std::vector<float> x = noise(kShape);
  const Tensor input(x, kShape);
  const std::vector<float> expected = flattened(session.run(input));
  const auto keep_running = [&](const std::stop_token& stop) {
    while (!stop.stop_requested()) session.run(input);
  };
  const std::array runners{std::jthread(keep_running), std::jthread(keep_running)};
  for (int i = 0; i < 10; ++i) {
    ASSERT_TRUE(holds_in_child([&] { return flattened(session.run(input)) == expected; }));
  }
}

TEST(LockedMemory, CoversTheWeightsUntilTheyAreFreed) {
  if (kSanitized) GTEST_SKIP() << "the sanitizer ignores mlock";
  const std::string file = conv_net({1, 64, 2, 2}, 64);
  const Session unlocked(load(file), {.threads = 1});
  EXPECT_EQ(locked_kib(), 0);
  {
    const Session locked(load(file), {.threads = 1, .lock_memory = true});
    EXPECT_GE(locked_kib() * 1024, file.size() * 9 / 10);
  }
  EXPECT_EQ(locked_kib(), 0);
}

TEST(LockedMemory, ARefusalNamesTheLimit) {
  if (kSanitized) GTEST_SKIP() << "the sanitizer ignores mlock";
  EXPECT_TRUE(holds_in_child([] {
    constexpr uid_t kNobody = 65534;  // The limit does not bind root.
    const rlimit none{};
    if (setrlimit(RLIMIT_MEMLOCK, &none) != 0 || (getuid() == 0 && setuid(kNobody) != 0)) {
      return false;
    }
    try {
      const Session session(load(conv_net(kShape)), {.threads = 1, .lock_memory = true});
      return false;
    } catch (const Error& error) {
      return error.status() == FERRULE_ERROR_SYSTEM &&
             std::strstr(error.what(), "RLIMIT_MEMLOCK") != nullptr;
    }
  }));
}

}  // namespace
}  // namespace ferrule::testing
