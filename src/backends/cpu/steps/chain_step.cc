#include <utility>

#include "backends/cpu/loop_nest.h"
#include "backends/cpu/steps/stage_program.h"
#include "backends/cpu/steps/steps.h"

namespace ferrule::cpu {
namespace {

constexpr int64_t kChainTileBytes = 8 << 10;
constexpr int64_t kChainTaskBytes = 32 << 10;
/// An operand whose runs are shorter than this is gathered first.
constexpr int64_t kShortestRun = 32;

/// `views` have a group as one item, and the output first.
TiledNest tile(const std::vector<View>& views, int64_t item_bytes) {
  std::vector<Loop> loops = nest(views);
  const Loop columns = take_innermost(loops);
  const Loop rows = take_innermost(loops);
  return {std::move(loops),
          rows,
          columns,
          {kChainTileBytes / item_bytes, kChainTaskBytes / item_bytes}};
}

std::array<Operand, kMaxViews> locate(const std::vector<View>& views, const TiledNest& nest,
                                      const Offsets& offsets, const Workspace& workspace) {
  std::array<Operand, kMaxViews> at;
  for (size_t i = 0; i < views.size(); ++i) {
    const bool repeats = nest.columns().strides[i] == 0;
    at[i] = {{views[i].data(workspace) + offsets[i], nest.rows().strides[i]},
             repeats ? views[i].element_size : 0};
  }
  return at;
}

/// `views` are the output, the running value and the operands.
class ChainStep final : public Step {
 public:
  ChainStep(StageProgram program, std::vector<View> views, int64_t group)
      : program_(std::move(program)),
        views_(std::move(views)),
        group_(group),
        nest_(tile(views_, program_.widest() * group)) {}

  int64_t tasks() const override { return nest_.tasks(); }
  int64_t scratch_bytes() const override {
    return program_.scratch_bytes(kChainTileBytes / program_.widest());
  }

  void run(int64_t task, const Workspace& workspace) const override {
    nest_.for_each_tile(task, [&](const Offsets& offsets, int64_t rows, int64_t columns) {
      const auto at = locate(views_, nest_, offsets, workspace);
      program_.run(at[1].rows, &at[2], at[0].rows, rows, columns * group_, workspace.scratch);
    });
  }

 private:
  StageProgram program_;
  std::vector<View> views_;
  int64_t group_;
  TiledNest nest_;
};

/// `views` are the output and the node's inputs.
class SelectStep final : public Step {
 public:
  SelectStep(const Kernels& kernels, std::vector<View> views)
      : kernel_(kernels.select),
        views_(std::move(views)),
        nest_(tile(views_, views_[0].element_size)) {}

  int64_t tasks() const override { return nest_.tasks(); }

  void run(int64_t task, const Workspace& workspace) const override {
    nest_.for_each_tile(task, [&](const Offsets& offsets, int64_t rows, int64_t columns) {
      auto at = locate(views_, nest_, offsets, workspace);
      for (int64_t row = 0; row < rows; ++row) {
        kernel_({at[1], at[2], at[3], at[0].rows.data, columns, views_[0].element_size});
        for (size_t i = 0; i < views_.size(); ++i) at[i].rows.data += at[i].rows.stride;
      }
    });
  }

 private:
  Kernel<SelectArgs> kernel_;
  std::vector<View> views_;
  TiledNest nest_;
};

/// The layout of the first input that varies everywhere, so that it streams with no copy.
Layout inherited_layout(Planner& planner) {
  for (size_t i = 0; i < planner.node().inputs.size(); ++i) {
    const Node& input = planner.input_node(i);
    if (input.type.shape == planner.node().type.shape && !input.constant &&
        !input.op.as<Broadcast>()) {
      return planner.input(i).layout();
    }
  }
  return planner.input(0).broadcast(planner.node().type.shape).layout();
}

}  // namespace

void plan_chain(Planner& planner, const Chain& op) {
  const std::vector<TensorType> types = planner.graph().input_types(planner.node());
  StageProgram program(planner, op.stages, types[0].element, types);
  // Only bytes are ever blocked.
  const Layout inherited = inherited_layout(planner);
  const bool all_bytes = program.keeps_size() && is_byte(types[0].dtype());
  const Layout layout = all_bytes ? inherited : inherited.unblocked();

  const View output = planner.allocate(layout);
  std::vector<View> views{output, streamed_input(planner, 0, output, layout, kShortestRun, false)};
  for (const size_t operand : program.operands()) {
    views.push_back(streamed_input(planner, operand, output, layout, kShortestRun, true));
  }
  for (View& view : views) view = view.grouped();
  std::string name = program.name();
  planner.add_step(std::make_unique<ChainStep>(std::move(program), views, layout.blocking.size),
                   std::move(name), output, views);
}

void plan_select(Planner& planner) {
  const Layout layout = inherited_layout(planner).unblocked();
  std::vector<View> views{planner.allocate(layout)};
  for (size_t i = 0; i < 3; ++i) {
    views.push_back(streamed_input(planner, i, views[0], layout, kShortestRun, true));
  }
  planner.add_step(std::make_unique<SelectStep>(planner.kernels(), views), "select", views[0],
                   views);
}

}  // namespace ferrule::cpu
