#include "backends/cpu/storage.h"

#include <algorithm>

#include "backends/cpu/kernels.h"

namespace ferrule::cpu {
namespace {

/// How many nodes ahead a destination is sought. It bounds the recursion.
constexpr int kMaxDepth = 64;

}  // namespace

Storage::Storage(const Graph& graph, Plan& plan)
    : graph_(graph), plan_(plan), destinations_(graph.size()), concats_(graph.size()) {
  // Backwards, so that each node's first such user has the last word.
  for (NodeId id = graph.size(); id-- > 0;) {
    const Node& node = graph[id];
    const auto* concat = node.op.as<Concat>();
    if (!concat && !node.op.as<Reshape>() && !node.op.as<Transpose>()) continue;
    int64_t start = 0;
    for (const NodeId input : node.inputs) {
      destinations_[input] = {.user = id, .start = start};
      if (concat) start += graph[input].type.shape[concat->axis];
    }
  }
  for (size_t i = 0; i < graph.outputs.size(); ++i) destinations_[graph.outputs[i].node].output = i;
}

View Storage::allocate(NodeId id, const Layout& layout, int64_t min_run) {
  return allocate(id, layout, min_run, 0);
}

View Storage::concat(NodeId id, const Layout& layout) {
  const Layout own = concat_layout(id, layout);
  std::optional<View>& view = concats_[id];
  if (view) return *view;
  view = destination(id, own, 0, 0);
  if (view && view->blocking == concat_layout(id, view->layout()).blocking) return *view;
  return view.emplace(temporary(graph_[id].type.shape, size_of(graph_[id].type.dtype()), own));
}

View Storage::temporary(const Shape& shape, int64_t element_size, const Layout& layout) {
  View view = View::of(0, shape, element_size, layout);
  view.buffer = plan_.add_temporary(view.span() + 2 * kMargin);
  view.offset = kMargin;
  temporaries_.insert(view.buffer);
  return view;
}

View Storage::output(size_t index) const {
  return View::dense(plan_.output(index), graph_[graph_.outputs[index].node].type);
}

View Storage::allocate(NodeId id, const Layout& layout, int64_t min_run, int depth) {
  const TensorType& type = graph_[id].type;
  const int64_t size = size_of(type.dtype());
  const int64_t run = View::of(0, type.shape, size, layout).contiguous_bytes(layout.order);
  const std::optional<View> ahead = destination(id, layout, min_run, depth);
  if (ahead && ahead->blocking == layout.blocking &&
      ahead->contiguous_bytes(layout.order) >= std::min(run, min_run)) {
    return *ahead;
  }
  return temporary(type.shape, size, layout);
}

std::optional<View> Storage::destination(NodeId id, const Layout& layout, int64_t min_run,
                                         int depth) {
  const auto& [output_index, user, start] = destinations_[id];
  if (output_index) return output(*output_index);
  if (!user || depth == kMaxDepth) return {};
  const Node& next = graph_[*user];
  const Shape& shape = graph_[id].type.shape;

  if (const auto* concat = next.op.as<Concat>()) {
    std::optional<View>& whole = concats_[*user];
    if (!whole) whole = allocate(*user, concat_layout(*user, layout), min_run, depth + 1);
    return whole->sliced(Slice::along(whole->shape, concat->axis, {start, shape[concat->axis]}));
  }
  if (const auto* transpose = next.op.as<Transpose>()) {
    const Axes& permutation = transpose->permutation;
    const auto ahead = destination(*user, layout.transposed(permutation), min_run, depth + 1);
    return ahead ? std::optional(ahead->transposed(inverse(permutation))) : std::nullopt;
  }
  const auto reshaped =
      View::of(0, shape, size_of(next.type.dtype()), layout).reshaped(next.type.shape);
  if (!reshaped) return {};
  const auto ahead = destination(*user, reshaped->layout(), min_run, depth + 1);
  return ahead ? ahead->reshaped(shape) : std::nullopt;
}

// Whoever writes a blocked view writes its last group whole, so inputs must not share a group.
Layout Storage::concat_layout(NodeId id, const Layout& layout) const {
  const std::vector<NodeId>& inputs = graph_[id].inputs;
  const int axis = graph_[id].op.as<Concat>()->axis;
  const bool shares_groups =
      axis == layout.blocking.axis && std::any_of(inputs.begin(), inputs.end() - 1, [&](NodeId in) {
        return graph_[in].type.shape[axis] % layout.blocking.size != 0;
      });
  return shares_groups ? layout.unblocked() : layout;
}

}  // namespace ferrule::cpu
