#include "backends/cpu/planner.h"

#include <algorithm>
#include <utility>

#include "backends/cpu/steps/copy_step.h"
#include "backends/reference/reference_step.h"
#include "base/arithmetic.h"

namespace ferrule::cpu {
namespace {

bool only_converts(const Op& op) {
  const auto* chain = op.as<Chain>();
  return chain && std::ranges::all_of(chain->stages, [](const Stage& stage) {
           return stage.op.as<Convert>() || stage.op.as<Lookup>();
         });
}

std::vector<BufferId> buffers_of(const View& output, const std::vector<View>& inputs) {
  std::vector<BufferId> buffers;
  if (output.band < 0) buffers.push_back(output.buffer);
  for (const View& input : inputs) {
    if (input.band < 0) buffers.push_back(input.buffer);
  }
  return buffers;
}

}  // namespace

Planner::Planner(const Graph& graph, const Kernels& kernels, Compilation& compilation, Plan& plan)
    : graph_(graph),
      kernels_(kernels),
      compilation_(compilation),
      plan_(plan),
      storage_(graph, plan) {
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    const NodeId id = graph.inputs[i].node;
    views_[id] = View::dense(plan.input(i), graph[id].type);
  }
}

void Planner::run_depth_first(DepthFirstChain chain) {
  const auto open = std::make_shared<OpenChain>();
  for (const Link& link : chain.links) chains_[open->last = link.node] = open;
  open->step = std::make_unique<DepthFirstStep>(std::move(chain));
}

int64_t Planner::scratch_limit() const {
  return options().max_workspace / threads() / kCacheLine * kCacheLine;
}

bool Planner::is_banded() const {
  const auto found = chains_.find(current_);
  return found != chains_.end() && found->second->last != current_;
}

View Planner::dense_input(size_t index) {
  const View view = input(index);
  return view.is_dense() ? view : rearranged(view, Layout::dense(view.shape.size()));
}

View Planner::input_planes(size_t index) {
  const Layout planes = Layout::planes(input_node(index).type.dtype());
  const View image = input(index);
  const bool rows_adjoin = image.shape[2] == 1 || image.strides[2] == kWord;
  return image.blocking == planes.blocking && rows_adjoin ? image : input_as(index, planes);
}

View Planner::input_planes_with_margins(size_t index) {
  View image = input_planes(index);
  if (image.band >= 0 || storage_.is_temporary(image)) return image;
  View copied = storage_.temporary(image.shape, image.element_size,
                                   Layout::planes(input_node(index).type.dtype()));
  copy(image, copied);
  return copied;
}

View Planner::rearranged(const View& from, const Layout& layout) {
  require(from.band < 0, "a band of rows cannot be copied whole");
  const std::pair start(from.buffer, from.offset);
  for (auto [entry, end] = copies_.equal_range(start); entry != end; ++entry) {
    const Copy& earlier = entry->second;
    if (earlier.layout == layout && earlier.original.same_elements(from)) return earlier.view;
  }
  return copies_.insert({start, {from, layout, copied(from, layout)}})->second.view;
}

View Planner::copied(const View& from, const Layout& layout) {
  const auto source = constants_.find(from.buffer);
  if (source == constants_.end()) {
    View to = storage_.temporary(from.shape, from.element_size, layout);
    copy(from, to);
    return to;
  }
  const View to = View::of(0, from.shape, from.element_size, layout);
  const Tensor tensor({{DType::kF32}, {ceil_div(to.span(), size_of(DType::kF32))}});
  CopyStep(kernels_, from, to).run_now(source->second, tensor.data());
  return constant(tensor, to);
}

View Planner::allocate(const Layout& layout, int64_t min_run) {
  return views_[current_] = storage_.allocate(current_, layout, min_run);
}

View Planner::allocate_planes() {
  const TensorType& type = node().type;
  if (is_banded()) return views_[current_] = chains_.at(current_)->step->allocate_band(type);
  return allocate(Layout::planes(type.dtype()), type.shape[1] * type.shape[2] * kWord);
}

void Planner::add_step(std::unique_ptr<Step> step, std::string kernel, const View& output,
                       const std::vector<View>& inputs) {
  plan_.add_step(std::move(step), describe(std::move(kernel), output, only_converts(node().op)),
                 buffers_of(output, inputs));
}

void Planner::add_row_step(std::unique_ptr<RowStep> step, const std::string& kernel,
                           const View& output, const std::vector<View>& inputs) {
  const auto found = chains_.find(current_);
  if (found == chains_.end()) return add_step(std::move(step), kernel, output, inputs);
  OpenChain& chain = *found->second;
  StepInfo info = describe(kernel, output, false);
  if (!chain.info.kernel.empty()) info.kernel = chain.info.kernel + '>' + kernel;
  info.layers.insert(info.layers.begin(), chain.info.layers.begin(), chain.info.layers.end());
  chain.info = std::move(info);
  std::ranges::copy(buffers_of(output, inputs), std::back_inserter(chain.uses));
  if (chain.step->add(std::move(step)))
    plan_.add_step(std::move(chain.step), chain.info, chain.uses);
}

void Planner::add_helper(std::unique_ptr<Step> step, std::string kernel, const View& output,
                         const std::vector<View>& inputs) {
  plan_.add_step(std::move(step), describe(std::move(kernel), output, true),
                 buffers_of(output, inputs));
}

void Planner::copy(const View& from, const View& to) {
  if (from.same_elements(to) || element_count(from.shape) == 0) return;
  add_helper(std::make_unique<CopyStep>(kernels_, from, to), "copy", to, {from});
}

void Planner::fall_back(std::string reason) {
  std::vector<DenseLocation> inputs;
  for (size_t i = 0; i < node().inputs.size(); ++i) {
    const View dense = dense_input(i);
    inputs.push_back({dense.buffer, dense.offset});
  }
  const View output = allocate(Layout::dense(node().type.rank()), node().type.bytes());
  add_reference_step(plan_, graph_, node(), std::move(inputs), {output.buffer, output.offset},
                     std::move(reason));
}

void Planner::deliver_outputs() {
  for (size_t i = 0; i < graph_.outputs.size(); ++i) {
    begin(graph_.outputs[i].node);
    copy(view(current_), storage_.output(i));
  }
}

View Planner::view(NodeId id) {
  const std::optional<Tensor>& tensor = graph_[id].constant;
  if (tensor && !views_.contains(id))
    views_[id] = constant(*tensor, View::dense(0, tensor->type()));
  return views_.at(id);
}

View Planner::constant(const Tensor& tensor, View view) {
  view.buffer = plan_.add_constant(tensor);
  constants_[view.buffer] = tensor.data();
  return view;
}

StepInfo Planner::describe(std::string kernel, const View& output, bool auxiliary) const {
  const bool floats = node().inputs.empty() || is_float(input_node(0).type.dtype());
  return {.backend = "cpu",
          .kernel = std::move(kernel),
          .layout = to_string(output),
          .layers = node().layers,
          .auxiliary = auxiliary,
          .arithmetic = floats ? Arithmetic::kFloat : Arithmetic::kByte};
}

}  // namespace ferrule::cpu
