#include <cstring>
#include <utility>

#include "backends/cpu/steps/indices.h"
#include "backends/cpu/steps/steps.h"

namespace ferrule::cpu {
namespace {

/// Replaces rows of a dense matrix. It is one task, since the last update of a row must win.
class ScatterStep final : public Step {
 public:
  ScatterStep(Indices rows, View updates, View output)
      : rows_(std::move(rows)), updates_(std::move(updates)), output_(std::move(output)) {}

  int64_t tasks() const override { return 1; }

  void run(int64_t /*task*/, const Workspace& workspace) const override {
    const int64_t row_bytes = output_.shape[1] * output_.element_size;
    IndexBlock block;
    for (int64_t first = 0; first < updates_.shape[0]; first += kIndexBlock) {
      const int64_t count = std::min(kIndexBlock, updates_.shape[0] - first);
      rows_.read(workspace, first, 1, count, output_.shape[0], block);
      for (int64_t i = 0; i < count; ++i) {
        std::memcpy(output_.data(workspace) + block[i] * row_bytes,
                    updates_.data(workspace) + (first + i) * row_bytes, row_bytes);
      }
    }
  }

 private:
  Indices rows_;
  View updates_;
  View output_;
};

}  // namespace

void plan_scatter(Planner& planner) {
  const Indices rows(planner, 2);
  const View updates = planner.dense_input(1);
  const View output = planner.allocate(Layout::dense(2), planner.node().type.bytes());
  planner.copy(planner.input(0), output);
  planner.add_step(std::make_unique<ScatterStep>(rows, updates, output), "scatter", output,
                   {updates, rows.view()});
}

}  // namespace ferrule::cpu
