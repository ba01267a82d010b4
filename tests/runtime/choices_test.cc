#include "runtime/choices.h"

#include <gtest/gtest.h>

namespace ferrule {
namespace {

TEST(Choices, FollowTheCostModelUnlessAValidOptionIsSet) {
  const Graph graph{.nodes = {{.layers = {7}}, {.layers = {8}}}};
  Choices choices;
  choices.set({0, Knob::kAlgorithm}, 2);
  choices.set({1, Knob::kAlgorithm}, 3);
  choices.set_all(Knob::kTile, 2);

  EXPECT_EQ(choices.choose(graph, {0, Knob::kAlgorithm}, 3, 1), 2);
  EXPECT_EQ(choices.choose(graph, {1, Knob::kAlgorithm}, 3, 1), 1);
  EXPECT_EQ(choices.choose(graph, {0, Knob::kTile}, 3, 0), 2);
  EXPECT_EQ(choices.choose(graph, {1, Knob::kTile}, 2, 0), 0);
  EXPECT_EQ(choices.choose(graph, {1, Knob::kFusion}, 1, 0), 0);
  EXPECT_EQ(choices.made().size(), 4);
  EXPECT_EQ(choices.made().at({1, Knob::kTile}).layer, 8);
}

}  // namespace
}  // namespace ferrule
