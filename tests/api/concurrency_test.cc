// `make test-threads` runs these under ThreadSanitizer.

#include <gtest/gtest.h>

#include <latch>
#include <thread>

#include "api/models.h"

namespace ferrule::testing {
namespace {

constexpr int kCallers = 4;
constexpr int kRounds = 12;

/// Calls `body(caller)` on several threads, which start together.
template <class Body>
void at_once(Body body) {
  std::latch start(kCallers);
  std::vector<std::jthread> threads(kCallers);
  for (int caller = 0; caller < kCallers; ++caller) {
    threads[caller] = std::jthread([&, caller] {
      start.arrive_and_wait();
      body(caller);
    });
  }
}

class Concurrency : public ::testing::Test {
 protected:
  /// More shapes than a session keeps plans for, so that compiling races with running.
  static constexpr int kCases = 7;

  struct Case {
    Extents shape;
    std::vector<float> input;
    std::vector<float> expected;
  };

  Concurrency() {
    const Session alone(load(file), {.threads = 1});
    for (int i = 0; i < kCases; ++i) {
      Case& one = cases.emplace_back(Case{{1, 8, 24 + i, 24}});
      one.input = noise(one.shape, i);
      one.expected = flattened(alone.run(Tensor(one.input, one.shape)));
    }
  }

  void check_runs(const Session& session, int caller) const {
    std::vector<Tensor> outputs(2);
    for (int round = 0; round < kRounds; ++round) {
      const Case& one = cases[(caller + round / 2) % kCases];
      const Tensor input(one.input, one.shape);
      session.run({&input, 1}, outputs);
      EXPECT_EQ(session.placement()->layer_count, 3);
      EXPECT_EQ(flattened(outputs), one.expected);
    }
  }

  const std::string file = conv_net({1, 8, -1, 24}, 16);
  const Model model = load(file);
  std::vector<Case> cases;
};

TEST_F(Concurrency, SessionsOfOneModel) {
  at_once([&](int caller) { check_runs(Session(model, {.threads = 1 + caller % 2}), caller); });
}

TEST_F(Concurrency, SessionsOnOnePool) {
  const ThreadPool pool(3);
  at_once([&](int caller) { check_runs(Session(model, {.pool = &pool}), caller); });
}

TEST_F(Concurrency, CallersOfOneSession) {
  const Session session(model, {.threads = 2});
  at_once([&](int caller) { check_runs(session, caller); });
}

TEST_F(Concurrency, ModelsLoadedAtOnce) {
  at_once([&](int caller) { check_runs(Session(load(file), {.threads = 1}), caller); });
}

TEST_F(Concurrency, ResultsReadAndReleasedElsewhere) {
  const Session session(model, {.threads = 1});
  std::vector<std::jthread> readers(kRounds);
  for (std::jthread& reader : readers) {
    reader = std::jthread([&, outputs = session.run(Tensor(cases[0].input, cases[0].shape))] {
      EXPECT_EQ(flattened(outputs), cases[0].expected);
    });
  }
}

}  // namespace
}  // namespace ferrule::testing
