#include <cmath>
#include <utility>

#include "ops/attention.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/reduce.h"
#include "passes/patterns.h"
#include "passes/rules.h"

namespace ferrule {
namespace {

/// Backends put the queries in the lanes of vectors, so a few are better off as plain products.
constexpr int64_t kFewestQueries = 8;

Axes swapping_last_two(size_t rank) {
  Axes axes = identity_axes(rank);
  std::swap(axes.end()[-1], axes.end()[-2]);
  return axes;
}

bool is_float_product(const Patch& patch, NodeId id) {
  const std::vector<NodeId>& inputs = patch[id].inputs;
  return patch.as<MatMul>(id) && inputs.size() == 2 && patch.is_f32(inputs[0]) &&
         patch.is_f32(inputs[1]);
}

struct Match {
  std::vector<NodeId> inputs;  ///< Queries, keys, and any mask.
  double scale = 1;
  std::vector<NodeId> nodes;

  /// What `id` is a multiple of. The factor joins the scale.
  NodeId unscaled(const Patch& patch, NodeId id) {
    const std::optional<double> factor = inner_factor(patch, id);
    if (!factor || !patch.is_f32(patch[id].inputs[0])) return id;
    scale *= *factor;
    nodes.push_back(id);
    return patch[id].inputs[0];
  }
};

std::optional<Match> match_scores(const Patch& patch, NodeId id) {
  Match match;
  id = match.unscaled(patch, id);
  if (!is_float_product(patch, id) || !is_inner(patch, id)) return {};
  match.nodes.insert(match.nodes.begin(), id);
  for (const NodeId input : patch[id].inputs) match.inputs.push_back(match.unscaled(patch, input));
  return match;
}

std::optional<Match> match_masked_scores(const Patch& patch, NodeId id) {
  if (!is_binary(patch, id, BinaryKind::kAdd)) return match_scores(patch, id);
  for (const size_t side : {0, 1}) {
    const NodeId scores = patch[id].inputs[side];
    const NodeId mask = patch[id].inputs[1 - side];
    std::optional<Match> match = match_scores(patch, scores);
    if (!match || !is_inner(patch, id) || !patch.is_f32(mask)) continue;
    if (patch.shape(scores) != patch.shape(id)) continue;
    match->inputs.push_back(mask);
    match->nodes.push_back(id);
    return match;
  }
  return {};
}

std::optional<Match> match_weights(const Patch& patch, NodeId id) {
  const auto* softmax = patch.as<Softmax>(id);
  if (!softmax || !is_inner(patch, id) || softmax->beta != 1) return {};
  const Shape& shape = patch.shape(id);
  if (softmax->axis != std::ssize(shape) - 1 || shape.end()[-2] < kFewestQueries) return {};
  std::optional<Match> match = match_masked_scores(patch, patch[id].inputs[0]);
  if (!match || !std::isnormal(static_cast<float>(match->scale))) return {};
  match->nodes.push_back(id);
  return match;
}

}  // namespace

Outcome recognize_attention(Patch& patch) {
  if (!is_float_product(patch, patch.id()) || !patch.is_f32(patch.id())) return {};
  // Convolutional networks write it as V' W', with every matrix transposed.
  const NodeId right = patch.input(1);
  const auto* transpose = patch.as<Transpose>(right);
  std::optional<Match> match = match_weights(patch, patch.input(0));
  const bool transposed = !match && transpose && is_inner(patch, right) &&
                          transpose->permutation == swapping_last_two(patch.shape(right).size());
  if (transposed) match = match_weights(patch, patch[right].inputs[0]);
  if (!match) return {};

  match->nodes.push_back(patch.id());
  if (transposed) match->nodes.push_back(right);
  Builder& builder = patch.replacing(match->nodes);
  const auto turned = [&](NodeId id) {
    return transposed ? builder.transpose(id, swapping_last_two(builder.shape(id).size())) : id;
  };
  match->inputs.insert(match->inputs.begin() + 2, turned(patch.input(transposed ? 0 : 1)));
  return turned(builder.add(Attention{static_cast<float>(match->scale)}, match->inputs));
}

}  // namespace ferrule
