#include <algorithm>
#include <cmath>

#include "formats/composite_indexing.h"
#include "formats/composite_movement.h"
#include "formats/composite_recurrent.h"
#include "formats/onnx/heads.h"
#include "formats/onnx/scaling.h"
#include "ops/common.h"
#include "ops/matmul.h"
#include "ops/movement.h"

namespace ferrule::onnx {
namespace {

using enum BinaryKind;

/// `x` after the positions that the optional input `past` has kept.
Expr after_past(Translation& t, size_t past, Expr x) {
  return t.has(past) ? x.with(t.builder.add(Concat{2}, {t.expr(past), x})) : x;
}

/// Multiplies each head of `a` by the head of `b` that its group shares.
Expr grouped_product(Expr a, Expr b) {
  const Shape& shape = a.shape();
  const int64_t groups = b.shape()[1];
  require(groups > 0 && shape[1] % groups == 0, "{} heads do not form {} groups", shape[1], groups);
  const NodeId stacked = a.reshape({shape[0], groups, shape[1] / groups * shape[2], shape[3]});
  return a.with(a.builder().add(MatMul{}, {stacked, b}))
      .reshape({shape[0], shape[1], shape[2], b.shape()[3]});
}

double scale_of(Translation& t, Expr query) {
  const double scale = t.real_attribute("scale", 0);
  return scale != 0 ? scale : 1 / std::sqrt(static_cast<double>(query.shape()[3]));
}

Expr scores_of(Translation& t, Expr query, Expr key) {
  return grouped_product(query * scale_of(t, query), key.transpose({0, 1, 3, 2}));
}

/// What is added to the scores.
class Mask {
 public:
  Mask(Expr query, Expr key)
      : keys_(key.with(positions(key.builder(), key.shape()[2], 3, 4))),
        queries_(key.with(positions(key.builder(), query.shape()[2], 2, 4))) {}

  void add(Expr term) { bias_ = bias_ ? *bias_ + term : term; }

  void allow(Expr condition, double otherwise = -Unary::kInfinity) {
    Builder& builder = condition.builder();
    add(condition.select(builder.filled({}, 0), builder.filled({}, otherwise)));
  }

  /// Allows each sequence only as many keys as `lengths` says.
  void allow_first(Expr lengths, double otherwise = -Unary::kInfinity) {
    allow(keys_.apply(kLess, per_batch(lengths)), otherwise);
  }

  /// Allows keys from `before` to `after` a query, which stands at its index plus `offset`. A
  /// negative bound is none.
  void allow_window(Expr offset, int64_t before, int64_t after) {
    const Expr distance = keys_ - (queries_ + per_batch(offset));
    if (before >= 0) allow(distance.apply(kGreaterEqual, -static_cast<double>(before)));
    if (after >= 0) allow(distance.apply(kLessEqual, static_cast<double>(after)));
  }

  Expr index(int64_t position) const { return keys_.like(static_cast<double>(position)); }
  Expr applied_to(Expr scores) const { return bias_ ? scores + *bias_ : scores; }

  /// The softmax of the masked scores, with zeros for a query that may see nothing.
  Expr weights(Expr scores) const {
    if (!bias_) return scores.apply(Softmax{3});
    const Expr bias = bias_->reshape(with_rank(bias_->shape(), 4));
    const Expr sees = bias.apply(Reduce{ReduceKind::kMax, {3}}).apply(kNotEqual, -Unary::kInfinity);
    const std::optional<Tensor>& known = scores.builder()[sees].constant;
    if (known && std::ranges::count(known->integers(), 0) == 0)
      return (scores + bias).apply(Softmax{3});
    return (scores + sees.select(bias, bias.like(0))).apply(Softmax{3}) * sees.as(DType::kF32);
  }

 private:
  static Expr per_batch(Expr x) { return x.reshape({element_count(x.shape()), 1, 1, 1}); }

  Expr keys_;
  Expr queries_;
  std::optional<Expr> bias_;
};

Mask mask_of_attention(Translation& t, Expr query, Expr key) {
  Mask mask(query, key);
  if (t.has(3)) {
    const bool flags = t.element(3).dtype == DType::kBool;
    const int last = resolve_axis(-1, t.rank(3));
    const int64_t missing = std::max<int64_t>(key.shape()[2] - t.shape(3)[last], 0);
    const Expr padded =
        key.with(pad_axis(t.builder, t.expr(3), last, 0, missing, flags ? 0 : -Unary::kInfinity));
    if (flags) mask.allow(padded);
    if (!flags) mask.add(padded);
  }
  if (t.has(6)) mask.allow_first(t.expr(6));
  const Expr offset = t.has(6) ? t.expr(6) - static_cast<double>(query.shape()[2])
                               : mask.index(t.has(4) ? t.shape(4)[2] : 0);
  const int64_t after = t.int_attribute("right_window_size", -1);
  mask.allow_window(offset, t.int_attribute("left_window_size", -1),
                    t.flag("is_causal") ? 0 : after);
  return mask;
}

Results attention(Translation& t) {
  t.ignore({"softmax_precision"});  // Every float is computed as float32.
  const Expr query = split_heads(t.expr(0), t.int_attribute("q_num_heads", 0));
  const Expr key = after_past(t, 4, split_heads(t.expr(1), t.int_attribute("kv_num_heads", 0)));
  const Expr value = after_past(t, 5, split_heads(t.expr(2), t.int_attribute("kv_num_heads", 0)));
  const Expr scores = scores_of(t, query, key);
  const float cap = t.real_attribute("softcap", 0);
  const Expr capped = cap > 0 ? (scores / cap).apply(UnaryKind::kTanh) * cap : scores;
  const Mask mask = mask_of_attention(t, query, key);
  const Expr weights = mask.weights(capped);
  const Expr result = grouped_product(weights, value);

  const Results stages{scores, capped, mask.applied_to(capped), weights};
  const int64_t shown = t.int_attribute("qk_matmul_output_mode", 0);
  return {t.rank(0) == 3 ? join_heads(result) : result, key, value,
          stages[resolve_index(shown, std::ssize(stages))]};
}

/// Attention as a recurrence: each head keeps a matrix that maps keys to values.
Results linear_attention(Translation& t) {
  Builder& builder = t.builder;
  t.ignore({"chunk_size"});  // A hint for parallel forms.
  const std::string_view rule =
      t.choice("update_rule", {"gated_delta", "linear", "gated", "delta"});
  const int64_t key_heads = t.int_attribute("kv_num_heads");
  const int64_t listed_heads = t.int_attribute("v_num_heads", 0);
  const int64_t heads = listed_heads != 0 ? listed_heads : key_heads;
  const Expr value = split_heads(t.expr(2), heads);
  const auto shared = [&](size_t input, int64_t count) {
    const Expr own = split_heads(t.expr(input), count);
    return own.with(repeat(builder, own, 1, heads / std::max<int64_t>(key_heads, 1)));
  };
  const Expr query = shared(0, t.int_attribute("q_num_heads"));
  const Expr key = shared(1, key_heads);
  const int64_t steps = key.shape()[2];
  require_unrollable(steps);
  std::optional<Expr> decay;
  std::optional<Expr> rate;
  if (rule.starts_with("gated")) decay = split_heads(t.expr(4), heads).apply(UnaryKind::kExp);
  if (rule.ends_with("delta"))
    rate = split_heads(t.expr(5), t.shape(5)[resolve_axis(2, t.rank(5))]);

  const Shape shape{key.shape()[0], heads, key.shape()[3], value.shape()[3]};
  Expr state = t.has(3) ? t.expr(3).reshape(shape) : key.with(builder.filled(shape, 0));
  // Both lists start with an empty part, which stands for a sequence of no steps.
  Results outputs{builder.filled({shape[0], query.shape()[1], 0, shape[3]}, 0)};
  Results states{builder.filled({shape[0], 0, heads, shape[2], shape[3]}, 0)};
  for (int64_t step = 0; step < steps; ++step) {
    const auto row = [&](Expr x) { return x.with(narrow(builder, x, 2, step, 1)); };
    if (decay) state = state * row(*decay).transpose({0, 1, 3, 2});
    Expr written = row(value);
    if (rate) written = (written - grouped_product(row(key), state)) * row(*rate);
    state = state + row(key).transpose({0, 1, 3, 2}) * written;
    outputs.push_back(grouped_product(row(query), state));
    states.push_back(unsqueeze(builder, state, Shape{1}));
  }
  const Expr result = key.with(builder.add(Concat{2}, outputs)) * scale_of(t, query);
  return {join_heads(result), state, t.wants(2) ? builder.add(Concat{1}, states) : state};
}

/// ONNX Runtime's forms, with a mask of the keys at input `padding`.
Expr runtime_attention(Translation& t, Expr query, Expr key, Expr value, size_t padding,
                       std::optional<Expr> bias) {
  Mask mask(query, key);
  const float penalty = t.real_attribute("mask_filter_value", -10000);
  if (t.has(padding)) {
    const Shape& shape = t.shape(padding);
    if (shape == Shape{query.shape()[0]}) {
      mask.allow_first(t.expr(padding), penalty);
    } else {
      if (shape.size() != 2 && shape.size() != 3) refuse("a mask of {}", to_string(shape));
      const Expr flags =
          t.expr(padding).reshape({shape[0], 1, shape.size() == 3 ? shape[1] : 1, shape.back()});
      mask.allow(flags.apply(kGreater, 0.0), penalty);
    }
  }
  if (bias) mask.add(*bias);
  if (t.flag("unidirectional"))
    mask.allow_window(mask.index(key.shape()[2] - query.shape()[2]), -1, 0);
  const Expr scores = mask.applied_to(scores_of(t, query, key));
  return join_heads(grouped_product(scores.apply(Softmax{3}), value));
}

Results multi_head_attention(Translation& t) {
  if (t.has(8) || t.has(9)) refuse("a shared buffer for the past");
  const int64_t heads = t.int_attribute("num_heads");
  std::vector<Expr> parts{t.expr(0), t.expr(1), t.expr(2)};
  if (t.has(3)) {
    Shape widths;
    for (const Expr part : parts) {
      require_rank(t.builder.type(part), 3, "operand of a bias");
      widths.push_back(part.shape()[2]);
    }
    const Results biases = split(t.builder, t.expr(3), 0, widths);
    for (size_t i = 0; i < parts.size(); ++i) parts[i] = parts[i] + parts[i].with(biases[i]);
  }
  const Expr key = after_past(t, 6, split_heads(parts[1], heads));
  const Expr value = after_past(t, 7, split_heads(parts[2], heads));
  return {runtime_attention(t, split_heads(parts[0], heads), key, value, 4, t.optional_expr(5)),
          key, value};
}

/// Self-attention on queries, keys and values that lie side by side in `all`.
Results self_attention(Translation& t, Expr all, size_t padding, std::optional<Expr> bias) {
  t.require_default("do_rotary", 0);
  require_rank(t.builder.type(all), 3, "projection");
  const Shape widths = t.ints_attribute("qkv_hidden_sizes", Shape(3, all.shape()[2] / 3));
  require(widths.size() == 3, "has {} hidden sizes, not 3", widths.size());
  std::vector<Expr> heads;
  for (const NodeId part : split(t.builder, all, 2, widths)) {
    heads.push_back(split_heads(all.with(part), t.int_attribute("num_heads")));
  }
  return {runtime_attention(t, heads[0], heads[1], heads[2], padding, bias)};
}

Results projected_attention(Translation& t) {
  if (t.has(4) || t.has(6)) refuse("a past state");
  const Expr product(t.builder, multiply(t.builder, t.value(0), t.value(1), {}));
  return self_attention(t, t.plus_optional(product, 2), 3, t.optional_expr(5));
}

Results quantized_attention(Translation& t) {
  if (t.has(8)) refuse("a past state");
  const Expr sums = integer_product(t, t.expr(0), t.optional_expr(6), 7).as(DType::kF32);
  return self_attention(t, t.plus_optional(sums * (t.expr(3) * t.expr(4)), 2), 5, {});
}

}  // namespace

Mappings attention_mappings() {
  return {
      {"Attention", attention},
      {"LinearAttention", {linear_attention, "Unrolled, for up to 4,096 steps"}},
      {"com.microsoft:Attention", {projected_attention, "No past state, and no rotation"}},
      {"com.microsoft:MultiHeadAttention", {multi_head_attention, "Separate query, key and value"}},
      {"com.microsoft:QAttention", {quantized_attention, "No past state, and no rotation"}},
  };
}

}  // namespace ferrule::onnx
