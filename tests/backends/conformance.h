#pragma once

#include <gtest/gtest.h>

#include <algorithm>

#include "backends/cpu/cpu_backend.h"
#include "ops/window.h"
#include "support/model.h"

namespace ferrule::testing {

/// A suite that runs once for each instruction set of this CPU.
class Conformance : public ::testing::TestWithParam<const cpu::Kernels*> {
 protected:
  /// Expects the graph to run on fast kernels alone, within `steps` of the reference, and to the
  /// same bits on `threads` threads as on one.
  static void expect_conforms(TestModel& model, const std::vector<NodeId>& outputs, int steps,
                              int threads = 1) {
    const Graph graph = model.finish(outputs);
    const auto backend = make_cpu_backend(*GetParam());
    const Result expected = run_reference(graph, model.inputs());
    const Result actual = run(*backend, graph, model.inputs());
    for (const StepInfo& step : actual.steps) EXPECT_EQ(step.reason, "");
    for (size_t i = 0; i < outputs.size(); ++i) {
      EXPECT_TRUE(agrees(actual.outputs[i], expected.outputs[i], steps)) << "output " << i;
    }
    if (threads == 1) return;
    const Result threaded = run(*backend, graph, model.inputs(), threads);
    for (size_t i = 0; i < outputs.size(); ++i) {
      EXPECT_TRUE(std::ranges::equal(threaded.outputs[i].bytes(), actual.outputs[i].bytes()));
    }
  }

  /// Calls `body(model)` for one seed after another, until one fails.
  template <class Body>
  static void for_each_seed(int usual, Body body) {
    for (int seed = 0; seed < case_count(usual) && !HasFailure(); ++seed) {
      SCOPED_TRACE("seed " + std::to_string(seed));
      TestModel model(seed);
      body(model);
    }
  }
};

#define FERRULE_FOR_EACH_ISA(Suite)                                                   \
  INSTANTIATE_TEST_SUITE_P(Cpu, Suite, ::testing::ValuesIn(cpu::available_kernels()), \
                           [](const auto& isa) { return isa.param->isa; })

/// A window that fits `extent`, and always has a tap inside it unless it is dilated.
inline Slide random_slide(TestModel& model, int64_t extent, bool dilates = true) {
  Slide slide{model.pick({1, 1, 2, 3, 3, 3, 5, 7}), model.pick({1, 1, 1, 2, 2, 3}),
              dilates ? model.pick({1, 1, 1, 2, 5}) : 1};
  slide.pad_before = model.between(0, slide.size - 1);
  slide.pad_after = model.between(0, slide.size - 1);
  if (slide.pad_before + extent + slide.pad_after < slide.reach()) slide.pad_same(extent);
  return slide;
}

}  // namespace ferrule::testing
