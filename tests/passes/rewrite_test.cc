#include "passes/rewrite.h"

#include <gmock/gmock.h>

#include "base/error.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/movement.h"
#include "passes/rules.h"
#include "support/model.h"

namespace ferrule::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

Outcome skip_unary(Patch& patch) {
  return patch.as<Unary>(patch.id()) ? Outcome(patch.input(0)) : Outcome();
}

TEST(Rewrite, RejectsARuleThatLosesALayer) {
  TestModel model;
  Graph graph = model.finish({model.add(Unary::clamp(0), {model.input({4})})});
  EXPECT_THAT([&] { rewrite(graph, {FERRULE_RULE(skip_unary)}); },
              ThrowsMessage<Error>(HasSubstr("layer 0 'layer0' (Unary) is lost")));
}

TEST(Rewrite, ReportsWhyARuleDeclined) {
  TestModel model;
  const NodeId padded = model.add(Pad{{0, 1, 1, 0}, {0, 1, 1, 0}, -1}, {model.input({1, 4, 4, 2})});
  Graph graph = model.finish(
      {model.add(Conv{}, {padded, model.constant({3, 1, 1, 2}), model.constant({3})})});
  EXPECT_THAT(
      rewrite(graph, {FERRULE_RULE(fold_pad)}),
      ::testing::ElementsAre(::testing::FieldsAre("fold_pad", 1, "the padding is not zero")));
}

TEST(Rewrite, HandlesGraphsTooDeepForRecursion) {
  TestModel model;
  NodeId x = model.input({2, 3});
  for (int i = 0; i < 20000; ++i) x = model.add(Transpose{{1, 0}}, {x});
  Graph graph = model.finish({x});
  rewrite(graph, {FERRULE_RULE(drop_identity), FERRULE_RULE(merge_movements)});
  EXPECT_EQ(graph.size(), 1);
}

}  // namespace
}  // namespace ferrule::testing
