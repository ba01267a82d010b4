#include <array>

#include "formats/composite_movement.h"
#include "formats/composite_recurrent.h"
#include "formats/onnx/activations.h"
#include "formats/onnx/translation.h"
#include "ops/common.h"
#include "ops/matmul.h"
#include "ops/movement.h"

namespace ferrule::onnx {
namespace {

enum Input : uint8_t { kX, kWeights, kRecurrence, kBias, kLengths, kFirstState, kPeepholes = 7 };

/// The parameters of one direction of a layer. Gates lie side by side, each `width` wide.
class Direction {
 public:
  Direction(Translation& t, int64_t index, std::span<const Activation> activations)
      : t_(t),
        index_(index),
        width_(t.shape(kRecurrence)[2]),
        activations_(activations),
        clip_(t.real_attribute("clip", Unary::kInfinity)) {}

  /// This direction's part of an input.
  Expr own(size_t input) const { return own(t_.expr(input)); }
  Expr own(Expr all) const {
    return all.with(squeeze(t_.builder, narrow(t_.builder, all, 0, index_, 1), {0}));
  }

  /// `count` gates from `first` on, along the last axis.
  Expr gates(Expr all, int64_t first, int64_t count = 1) const {
    return all.with(narrow(t_.builder, all, resolve_axis(-1, all.shape().size()), first * width_,
                           count * width_));
  }

  Expr matrix(Input input) const { return own(input).transpose({1, 0}); }

  /// The bias of the inputs (0) or of the recurrence (1).
  Expr bias(int64_t which) const {
    const int64_t count = t_.shape(kRecurrence)[1];
    if (!t_.has(kBias)) return {t_.builder, t_.builder.filled({count}, 0)};
    return {t_.builder, split(t_.builder, own(kBias), 0, {count, count})[which]};
  }

  Expr activate(size_t which, Expr x, bool clipped = true) const {
    if (clipped && clip_ != Unary::kInfinity) x = x.apply(Unary::clamp(-clip_, clip_));
    return activations_[which](x);
  }

 private:
  Translation& t_;
  int64_t index_;
  int64_t width_;
  std::span<const Activation> activations_;
  float clip_;
};

Expr product(Expr a, Expr b) { return a.with(a.builder().add(MatMul{}, {a, b})); }

/// What a kind of layer does in one direction.
struct Cell {
  Expr bias;  ///< Of the inputs' product, which is taken for all steps at once.
  std::function<RecurrentState(Expr, const RecurrentState&)> step;
};

Cell rnn_cell(Translation& /*t*/, const Direction& d) {
  return {d.bias(0) + d.bias(1),
          [&d, recurrence = d.matrix(kRecurrence)](Expr x, const RecurrentState& state) {
            return RecurrentState{d.activate(0, x + product(state[0], recurrence))};
          }};
}

/// The gates are update, reset and candidate.
Cell gru_cell(Translation& t, const Direction& d) {
  const bool reset_last = t.flag("linear_before_reset");
  const Expr recurrence = d.matrix(kRecurrence);
  const Expr bias = d.bias(1);
  const std::array weights{d.gates(recurrence, 0, 2), d.gates(recurrence, 2)};
  const std::array biases{d.gates(bias, 0, 2), d.gates(bias, 2)};
  return {d.bias(0), [=, &d](Expr x, const RecurrentState& state) {
            const Expr hidden = state[0];
            const Expr both =
                d.activate(0, product(hidden, weights[0]) + biases[0] + d.gates(x, 0, 2));
            const Expr reset = d.gates(both, 1);
            const Expr carried = reset_last ? (product(hidden, weights[1]) + biases[1]) * reset
                                            : product(hidden * reset, weights[1]) + biases[1];
            const Expr candidate = d.activate(1, carried + d.gates(x, 2));
            return RecurrentState{(hidden - candidate) * d.gates(both, 0) + candidate};
          }};
}

/// The gates are input, output, forget and candidate.
Cell lstm_cell(Translation& t, const Direction& d) {
  const bool coupled = t.flag("input_forget");
  std::vector<Expr> peepholes;
  for (int gate = 0; t.has(kPeepholes) && gate < 3; ++gate)
    peepholes.push_back(d.gates(d.own(kPeepholes), gate));
  return {d.bias(0) + d.bias(1),
          [=, &d, recurrence = d.matrix(kRecurrence)](Expr x, const RecurrentState& state) {
            const Expr sums = x + product(state[0], recurrence);
            const auto gate = [&](int index, Expr cell) {
              const Expr sum = d.gates(sums, index);
              return d.activate(0, peepholes.empty() ? sum : sum + cell * peepholes[index]);
            };
            const Expr input = gate(0, state[1]);
            const Expr kept = state[1] * (coupled ? -input + 1.0 : gate(2, state[1]));
            const Expr cell = kept + input * d.activate(1, d.gates(sums, 3));
            const Expr output = gate(1, cell);
            return RecurrentState{output * d.activate(2, cell, false), cell};
          }};
}

/// The activations of all directions, one after the other.
std::vector<Activation> activations_of(Translation& t, std::vector<std::string_view> defaults,
                                       int64_t directions) {
  std::vector<std::string_view> names = t.texts_attribute("activations");
  const size_t count = defaults.size() * directions;
  for (size_t i = names.empty() ? 0 : count; i < count; ++i)
    names.push_back(defaults[i % defaults.size()]);
  require(names.size() >= count, "has {} activations, not {}", names.size(), count);
  const std::vector<float> all_alphas = t.reals_attribute("activation_alpha");
  const std::vector<float> all_betas = t.reals_attribute("activation_beta");
  std::span alphas(all_alphas);
  std::span betas(all_betas);
  std::vector<Activation> activations;
  for (size_t i = 0; i < count; ++i) activations.emplace_back(names[i], alphas, betas);
  return activations;
}

struct Kind {
  Cell (*cell)(Translation&, const Direction&);
  int64_t gates;
  size_t states;
  std::vector<std::string_view> activations;
};

Results recurrent(Translation& t, const Kind& layer) {
  Builder& builder = t.builder;
  for (const Input input : {kX, kWeights, kRecurrence})
    require_rank(builder.type(t.node(input)), 3, "operand");
  const std::string_view way = t.choice("direction", {"forward", "reverse", "bidirectional"});
  const int64_t directions = way == "bidirectional" ? 2 : 1;
  const int64_t width = t.int_attribute("hidden_size", t.shape(kRecurrence)[2]);
  require(width == t.shape(kRecurrence)[2] &&
              t.shape(kRecurrence) == Shape{directions, layer.gates * width, width},
          "the recurrence is {}, for {} directions of {} units", to_string(t.shape(kRecurrence)),
          directions, width);
  const std::vector<Activation> activations = activations_of(t, layer.activations, directions);
  // With this layout, the batch comes first in every input and result.
  const bool batch_first = t.flag("layout");
  const auto time_first = [&](size_t input) {
    return batch_first ? t.expr(input).transpose({1, 0, 2}) : t.expr(input);
  };
  const Expr x = time_first(kX);
  const Shape state_shape{x.shape()[1], width};

  std::vector<std::vector<NodeId>> parts(1 + layer.states);
  for (int64_t index = 0; index < directions; ++index) {
    const Direction d(t, index, std::span(activations).subspan(index * layer.activations.size()));
    RecurrentState state;
    for (size_t input = kFirstState; state.size() < layer.states; ++input) {
      state.push_back(t.has(input) ? d.own(time_first(input)).reshape(state_shape)
                                   : x.with(builder.filled(state_shape, 0)));
    }
    const Cell cell = layer.cell(t, d);
    const Unrolled done = unroll(
        builder, product(x, d.matrix(kWeights)) + cell.bias, state, way == "reverse" || index == 1,
        t.has(kLengths) ? std::optional(t.value(kLengths)) : std::nullopt, cell.step);
    parts[0].push_back(unsqueeze(builder, done.outputs, Shape{1}));
    for (size_t i = 0; i < layer.states; ++i)
      parts[1 + i].push_back(unsqueeze(builder, done.state[i], Shape{0}));
  }

  Results results;
  for (const std::vector<NodeId>& part : parts) {
    const int axis = results.empty() ? 1 : 0;
    const NodeId joined = builder.add(Concat{axis}, part);
    results.push_back(batch_first ? move_axis(builder, joined, axis + 1, 0) : joined);
  }
  return results;
}

Results rnn(Translation& t) { return recurrent(t, {rnn_cell, 1, 1, {"Tanh"}}); }
Results gru(Translation& t) { return recurrent(t, {gru_cell, 3, 1, {"Sigmoid", "Tanh"}}); }
Results lstm(Translation& t) {
  return recurrent(t, {lstm_cell, 4, 2, {"Sigmoid", "Tanh", "Tanh"}});
}

}  // namespace

Mappings recurrent_mappings() {
  constexpr std::string_view kSteps = "Unrolled, for up to 4,096 steps";
  static_assert(kMaxRecurrentSteps == 4096);
  return {{"GRU", {gru, kSteps}}, {"LSTM", {lstm, kSteps}}, {"RNN", {rnn, kSteps}}};
}

}  // namespace ferrule::onnx
