// The tuner's decisions, on plans whose steps have made-up times.

#include "engine/tuner.h"

#include <gmock/gmock.h>

#include <array>

#include "base/error.h"

namespace ferrule {
namespace {

class IdleStep final : public Step {
 public:
  int64_t tasks() const override { return 0; }
  void run(int64_t /*task*/, const Workspace& /*workspace*/) const override {}
};

/// Three layers. The first two have algorithms and can be fused, and the last has tiles.
class Tuner : public ::testing::Test {
 protected:
  /// The options taken: two algorithms, the tile and the fusion.
  using Options = std::array<int, 4>;

  Options options_of(Choices& choices) const {
    return {choices.choose(graph, {0, Knob::kAlgorithm}, 3, 0),
            choices.choose(graph, {1, Knob::kAlgorithm}, 2, 0),
            choices.choose(graph, {2, Knob::kTile}, 3, 1),
            choices.choose(graph, {0, Knob::kFusion}, 2, 0)};
  }

  Options tuned(int level) const {
    const auto make_plan = [&](Choices& choices) {
      const auto [first, second, tile, fused] = options_of(choices);
      if (tile == too_large) fail(Fault::kArgument, "over the workspace");
      Plan plan(graph, 1);
      const auto add = [&](double ms, std::vector<LayerId> layers) {
        plan.add_step(std::make_unique<IdleStep>(),
                      {.kernel = std::to_string(ms), .layers = std::move(layers)}, {});
      };
      if (fused != 0) {
        add(fused_ms, {1, 0});
      } else {
        add(first_ms.at(first), {0});
        add(second_ms.at(second), {1});
      }
      add(tile_ms.at(tile), {2});
      return plan;
    };
    Choices choices = tune(level, make_plan, [](const Plan& plan, std::span<double> ms) {
      for (size_t i = 0; i < ms.size(); ++i) ms[i] += std::stod(plan.steps()[i].kernel);
    });
    return options_of(choices);
  }

  Graph graph{.nodes = {{.layers = {0}}, {.layers = {1}}, {.layers = {2}}}};
  std::array<double, 3> first_ms{10, 12, 6};
  std::array<double, 2> second_ms{5, 9};
  std::array<double, 3> tile_ms{7, 8, 4};
  double fused_ms = 10;
  int too_large = -1;
};

TEST_F(Tuner, EachLevelMeasuresOneMoreKnobAndEachNodeGetsItsOwnBest) {
  EXPECT_EQ(tuned(0), (Options{0, 0, 1, 0}));
  EXPECT_EQ(tuned(1), (Options{2, 0, 1, 0}));
  EXPECT_EQ(tuned(2), (Options{2, 0, 2, 0}));
  EXPECT_EQ(tuned(3), (Options{2, 0, 2, 1}));
}

TEST_F(Tuner, AFusionMustBeatAllItsLayersTogetherAsTheyWereTuned) {
  fused_ms = 12;
  EXPECT_EQ(tuned(3), (Options{2, 0, 2, 0}));
}

TEST_F(Tuner, ANarrowWinLeavesTheCostModelsChoice) {
  second_ms = {5, 4.99};
  EXPECT_EQ(tuned(1), (Options{2, 0, 1, 0}));
}

TEST_F(Tuner, AnOptionOverTheWorkspaceIsPassedOver) {
  too_large = 2;
  EXPECT_EQ(tuned(2), (Options{2, 0, 0, 0}));
}

}  // namespace
}  // namespace ferrule
