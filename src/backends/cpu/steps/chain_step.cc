#include <utility>

#include "backends/cpu/loop_nest.h"
#include "backends/cpu/steps/stage_program.h"
#include "backends/cpu/steps/steps.h"

namespace ferrule::cpu {
namespace {

constexpr int64_t kTileBytes = 8 << 10;
constexpr int64_t kTaskBytes = 32 << 10;
/// An operand whose runs are shorter than this is gathered first.
constexpr int64_t kShortestRun = 32;

/// `views` are the output, the running value and the operands, with a group as one item.
TiledNest tile(const std::vector<View>& views, const StageProgram& program) {
  std::vector<Loop> loops = nest(views);
  const Loop columns = take_innermost(loops);
  const Loop rows = take_innermost(loops);
  const int64_t item = program.keeps_size() ? views[0].element_size : kWord;
  return {std::move(loops), rows, columns, {kTileBytes / item, kTaskBytes / item}};
}

class ChainStep final : public Step {
 public:
  ChainStep(StageProgram program, std::vector<View> views, int64_t group)
      : program_(std::move(program)),
        views_(std::move(views)),
        group_(group),
        nest_(tile(views_, program_)) {}

  int64_t tasks() const override { return nest_.tasks(); }
  int64_t scratch_bytes() const override { return program_.scratch_bytes(kTileBytes / kWord); }

  void run(int64_t task, const Workspace& workspace) const override {
    nest_.for_each_tile(task, [&](const Offsets& offsets, int64_t rows, int64_t columns) {
      std::array<Operand, kMaxViews> at;
      for (size_t i = 0; i < views_.size(); ++i) {
        const bool repeats = nest_.columns().strides[i] == 0;
        at[i] = {{views_[i].data(workspace) + offsets[i], nest_.rows().strides[i]},
                 repeats ? views_[i].element_size : 0};
      }
      program_.run(at[1].rows, &at[2], at[0].rows, rows, columns * group_, workspace.scratch);
    });
  }

 private:
  StageProgram program_;
  std::vector<View> views_;
  int64_t group_;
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
  return planner.input(0).layout();
}

}  // namespace

void plan_chain(Planner& planner, const Chain& op) {
  const std::vector<TensorType> types = planner.graph().input_types(planner.node());
  StageProgram program(planner.kernels(), op.stages, types[0].element, types);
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

}  // namespace ferrule::cpu
