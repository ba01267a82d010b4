// Whole random graphs, which exercise the passes, views and the arena together. Quantized outputs
// must equal the reference's bit for bit, and all outputs must on any number of threads.

#include "backends/random_graph.h"

#include "backends/conformance.h"

namespace ferrule::testing {
namespace {

class RandomGraphs : public Conformance {
 protected:
  static void check(Form form) {
    for_each_seed(100, [&](TestModel& model) {
      const std::vector<NodeId> outputs = random_graph(model, form);
      // Threads are slow to start, and small graphs give them nothing to share.
      const bool threaded = model.inputs()[0].type().count() > 2000 || model.chance(5);
      expect_conforms(model, outputs, 0, threaded ? std::vector{2, 7} : std::vector<int>{});
    });
  }
};
FERRULE_FOR_EACH_ISA(RandomGraphs);

TEST_P(RandomGraphs, Float) { check(Form::kFloat); }
TEST_P(RandomGraphs, Quantized) { check(Form::kQuantized); }
TEST_P(RandomGraphs, QuantizeDequantize) { check(Form::kQuantizeDequantize); }
TEST_P(RandomGraphs, Int16x8) { check(Form::kInt16x8); }
TEST_P(RandomGraphs, Dynamic) { check(Form::kDynamic); }

}  // namespace
}  // namespace ferrule::testing
