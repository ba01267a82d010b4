#include <algorithm>
#include <optional>

#include "formats/composite_movement.h"
#include "formats/composite_recurrent.h"
#include "formats/tflite/translation.h"
#include "ops/common.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/normalize.h"

// Layers whose state is in variable inputs. They compute in float32, and round a quantized state to
// its type at each step.

namespace ferrule::tflite {
namespace {

Expr real(const Translation& t, NodeId node) { return {t.builder, t.builder.convert(node, {})}; }
Expr real_weights(const Translation& t, size_t index) { return real(t, t.weights(index)); }

/// The bias at `index`, whose integers count steps of `step`.
Expr real_bias(const Translation& t, size_t index, float step) {
  const Expr bias = real(t, relabel(t.builder, t.node(index), {}));
  return is_float(t.element(index).dtype) ? bias : bias * step;
}

float scale_of(const Translation& t, size_t index) {
  const Quantization& quant = t.element(index).quant;
  if (quant.per_channel() && !is_float(t.result().dtype)) {
    fail(Fault::kUnsupported, "input {} cannot be quantized per channel", index);
  }
  return quant.scale();
}

/// Multiplies by weights [outputs, inputs], of which all steps share one transposed copy. Weights
/// with one axis are the diagonals of square matrices, one after another.
class Linear {
 public:
  Linear(Builder& builder, Expr weights)
      : builder_(&builder),
        weights_(weights.shape().size() == 1 ? weights : weights.transpose({1, 0})) {}

  Expr operator()(Expr x) const {
    if (weights_.shape().size() != 1) return x.with(builder_->add(MatMul{}, {x, weights_}));
    const int64_t count = weights_.shape()[0] / std::max<int64_t>(x.shape().back(), 1);
    return x.with(tile(*builder_, x, {1, count})) * weights_;
  }

 private:
  Builder* builder_;
  Expr weights_;
};

Expr product(Builder& builder, Expr x, Expr weights) { return Linear(builder, weights)(x); }

/// A variable input, as a matrix with a row for each sequence of the batch.
struct Variable {
  const Translation& t;
  size_t index;

  Expr read(int64_t batch) const {
    return real(t, reshape_open(t.builder, t.node(index), {batch, -1}));
  }
  Expr rounded(NodeId value) const { return real(t, t.builder.convert(value, t.element(index))); }
  void write(NodeId value) const {
    t.updates.emplace_back(
        index, t.builder.reshape(t.builder.convert(value, t.element(index)), t.shape(index)));
  }
};

/// An input as [steps, batch, features]. A matrix is one step.
Expr sequence_at(const Translation& t, size_t index) {
  const Expr x = real(t, t.node(index));
  if (t.rank(index) == 2) return x.reshape(with_rank(x.shape(), 3));
  require_rank(t.builder.type(x), 3, "input");
  return t.options.time_major ? x : x.transpose({1, 0, 2});
}

NodeId in_input_layout(const Translation& t, NodeId steps) {
  if (t.rank(0) == 2) {
    steps = squeeze(t.builder, steps, {0});
  } else if (!t.options.time_major) {
    steps = t.builder.transpose(steps, {1, 0, 2});
  }
  return t.builder.convert(steps, t.result());
}

/// Which of the operator's inputs one direction of a layer reads.
struct Direction {
  size_t input = 0;
  size_t weights = 1;  ///< The first of several.
  size_t state = 0;    ///< Likewise.
  std::optional<size_t> norms;
  /// A second sequence, and the first of its weights.
  std::optional<std::pair<size_t, size_t>> auxiliary;
  bool reverse = false;
};

NodeId rnn(const Translation& t, const Direction& at) {
  Builder& builder = t.builder;
  Expr sums = product(builder, sequence_at(t, at.input), real_weights(t, at.weights));
  if (at.auxiliary) {
    const auto [input, weights] = *at.auxiliary;
    sums = sums + product(builder, sequence_at(t, input), real_weights(t, weights));
  }
  sums = sums + real(t, t.node(at.weights + 2));

  const Linear recurrent(builder, real_weights(t, at.weights + 1));
  const Variable hidden{t, at.state};
  const auto step = [&](Expr sum, const RecurrentState& state) -> RecurrentState {
    const Expr total = sum + recurrent(state[0]);
    return {hidden.rounded(activate(builder, t.options.cell_activation, total))};
  };
  const Unrolled all = unroll(builder, sums, {hidden.read(sums.shape()[1])}, at.reverse, {}, step);
  hidden.write(all.state[0]);
  return in_input_layout(t, all.outputs);
}

class Lstm {
 public:
  Lstm(const Translation& t, const Direction& at)
      : t_(t),
        at_(at),
        first_gate_(t.has(at.weights + kInput) ? kInput : kForget),
        hidden_{t, at.state},
        cell_{t, at.state + 1} {
    if (t.options.basic_kernel) fail(Fault::kUnsupported, "the basic kernel is not supported");
    if (const size_t index = at.weights + kProjection; t.has(index))
      projection_.emplace(t.builder, real_weights(t, index));
  }

  NodeId operator()() const {
    Builder& builder = t_.builder;
    Expr sums = product(builder, sequence_at(t_, at_.input), stacked_weights(at_.weights));
    if (at_.auxiliary) {
      const auto [input, weights] = *at_.auxiliary;
      sums = sums + product(builder, sequence_at(t_, input), stacked_weights(weights));
    }
    if (!normalized()) sums = sums + stacked([&](size_t gate) { return bias(gate); });

    const Linear recurrent(builder, stacked_weights(at_.weights + kRecurrent));
    const int64_t batch = sums.shape()[1];
    const Unrolled all = unroll(builder, sums, {hidden_.read(batch), cell_.read(batch)},
                                at_.reverse, {}, [&](Expr sum, const RecurrentState& state) {
                                  return step(sum + recurrent(state[0]), state[1]);
                                });
    hidden_.write(all.state[0]);
    cell_.write(all.state[1]);
    return in_input_layout(t_, all.outputs);
  }

 private:
  enum Gate : uint8_t { kInput, kForget, kCell, kOutput, kGates };
  /// Counted from the first weights. The cell's gate has no peephole.
  enum Operand : uint8_t { kRecurrent = 4, kPeepholes = 8, kBiases = 11, kProjection = 15 };

  bool normalized() const { return at_.norms && t_.has(*at_.norms + kForget); }

  /// One tensor for each gate, joined so that one product serves them all.
  Expr stacked(auto part) const {
    std::vector<NodeId> parts;
    for (size_t gate = first_gate_; gate < kGates; ++gate) parts.push_back(part(gate));
    return {t_.builder, t_.builder.add(Concat{0}, parts)};
  }
  Expr stacked_weights(size_t first) const {
    return stacked([&](size_t gate) { return real_weights(t_, first + gate); });
  }

  Expr bias(size_t gate) const {
    constexpr float kNormalizedSteps = 1024;
    const float step = normalized() ? scale_of(t_, *at_.norms + gate) / kNormalizedSteps
                                    : scale_of(t_, at_.input) * scale_of(t_, at_.weights + gate);
    return real_bias(t_, at_.weights + kBiases + gate, step);
  }

  /// What a gate's activation is applied to.
  Expr gate_sum(Gate gate, Expr sums, Expr cell) const {
    const int64_t width = sums.shape()[1] / (kGates - first_gate_);
    Expr sum = sums.with(narrow(t_.builder, sums, 1, (gate - first_gate_) * width, width));
    const size_t peephole = at_.weights + kPeepholes + std::min(gate, kCell);
    if (gate != kCell && t_.has(peephole)) sum = sum + cell * real_weights(t_, peephole);
    if (!normalized()) return sum;
    constexpr double kEpsilon = 1e-8;
    return sum.apply(Normalize{1, kEpsilon}) * real_weights(t_, *at_.norms + gate) + bias(gate);
  }

  RecurrentState step(Expr sums, Expr cell) const {
    const auto opening = [&](Gate gate) {
      return gate_sum(gate, sums, cell).apply(UnaryKind::kSigmoid);
    };
    const auto activated = [&](Expr x) {
      return x.with(activate(t_.builder, t_.options.cell_activation, x));
    };
    const auto clipped = [](Expr x, float limit) {
      return limit > 0 ? x.apply(Unary::clamp(-limit, limit)) : x;
    };

    const Expr forget = opening(kForget);
    const Expr input = first_gate_ == kInput ? opening(kInput) : forget.like(1) - forget;
    const Expr added = input * activated(gate_sum(kCell, sums, cell));
    cell = cell_.rounded(clipped(forget * cell + added, t_.options.cell_clip));
    const Expr output = opening(kOutput);
    Expr hidden = output * activated(cell);

    if (projection_) {
      hidden = (*projection_)(hidden);
      if (const size_t projection = at_.weights + kProjection; t_.has(projection + 1)) {
        hidden = hidden +
                 real_bias(t_, projection + 1, t_.options.hidden_scale * scale_of(t_, projection));
      }
      hidden = clipped(hidden, t_.options.projection_clip);
    }
    return {hidden_.rounded(hidden), cell};
  }

  const Translation& t_;
  Direction at_;
  Gate first_gate_;  ///< Without an input gate, the forget gate does its job too.
  Variable hidden_;
  Variable cell_;
  std::optional<Linear> projection_;
};

NodeId lstm(const Translation& t, const Direction& at) { return Lstm(t, at)(); }

/// The input at `auxiliary` goes to both directions through weights of its own, which follow it.
/// If it has none, it is the backward direction's only input.
Results both_ways(const Translation& t, decltype(rnn) layer, Direction forward, Direction backward,
                  size_t auxiliary, size_t weights_each) {
  backward.reverse = true;
  if (t.has(auxiliary) && t.has(auxiliary + weights_each)) {
    forward.auxiliary = {auxiliary, auxiliary + 1};
    backward.auxiliary = {auxiliary, auxiliary + 1 + weights_each};
  } else if (t.has(auxiliary)) {
    backward.input = auxiliary;
  }
  const Results results{layer(t, forward), layer(t, backward)};
  return t.options.merge_outputs ? Results{t.builder.add(Concat{2}, results)} : results;
}

Results rnn_op(const Translation& t) { return {rnn(t, {.state = 4})}; }
Results lstm_op(const Translation& t) { return {lstm(t, {.state = 18, .norms = 20})}; }

Results bidirectional_rnn(const Translation& t) {
  return both_ways(t, rnn, {.state = 4}, {.weights = 5, .state = 8}, 9, 1);
}

Results bidirectional_lstm(const Translation& t) {
  return both_ways(t, lstm, {.state = 35}, {.weights = 18, .state = 37}, 39, 4);
}

/// Each filter maps the input to one number, and weighs the last few of those. An output sums
/// `rank` filters.
Results svdf(const Translation& t) {
  Builder& builder = t.builder;
  require_rank(builder.type(t.node(0)), 2, "input");
  require_rank(builder.type(t.node(2)), 2, "filter over time");
  const int64_t batch = t.shape(0)[0];
  const int64_t filters = t.shape(2)[0];
  const int64_t memory = t.shape(2)[1];
  require(t.options.rank > 0 && filters % t.options.rank == 0,
          "{} filters do not form groups of {}", filters, t.options.rank);

  const Variable history{t, 4};
  const NodeId kept =
      narrow(builder, history.read(batch).reshape({batch, filters, memory}), 2, 1, memory - 1);
  const Expr newest = product(builder, real(t, t.node(0)), real_weights(t, 1));
  const NodeId window =
      builder.add(Concat{2}, {kept, history.rounded(newest).reshape({batch, filters, 1})});
  history.write(window);

  const Expr terms = newest.with(window) * real_weights(t, 2);
  const NodeId groups = terms.reshape({batch, filters / t.options.rank, t.options.rank * memory});
  const Expr sums = terms.with(reduce(builder, {ReduceKind::kSum, {2}}, groups, false));
  return t.rounded(t.has(3) ? sums + real_bias(t, 3, scale_of(t, 4) * scale_of(t, 2)) : sums);
}

}  // namespace

Mappings recurrent_mappings() {
  constexpr std::string_view kSequence = "Unrolled, for at most 4,096 steps. Computes in float32.";
  static_assert(kMaxRecurrentSteps == 4096);
  return {
      {"BIDIRECTIONAL_SEQUENCE_LSTM", {bidirectional_lstm, kSequence}},
      {"BIDIRECTIONAL_SEQUENCE_RNN", {bidirectional_rnn, kSequence}},
      {"LSTM", {lstm_op, "The full kernel, not the basic one. Computes in float32."}},
      {"RNN", {rnn_op, "Computes in float32."}},
      {"SVDF", {svdf, "Computes in float32."}},
      {"UNIDIRECTIONAL_SEQUENCE_LSTM", {lstm_op, kSequence}},
      {"UNIDIRECTIONAL_SEQUENCE_RNN", {rnn_op, kSequence}},
  };
}

}  // namespace ferrule::tflite
