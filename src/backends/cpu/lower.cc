#include "backends/cpu/lower.h"

#include <algorithm>

#include "backends/cpu/native_bytes.h"
#include "backends/cpu/support.h"
#include "ops/elementwise.h"
#include "ops/fused.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/pool.h"
#include "ops/reduce.h"
#include "ops/resize.h"
#include "passes/optimize.h"
#include "passes/rules.h"

namespace ferrule::cpu {
namespace {

/// Pad -> Concat with a repeated constant, which lets the producer write in place.
Outcome pad_to_concat(Patch& patch) {
  const auto* pad = patch.as<Pad>(patch.id());
  if (!pad) return {};
  Builder& builder = patch.replacing({patch.id()});
  const Element& element = patch.root().type.element;
  NodeId result = patch.input(0);
  for (int axis = static_cast<int>(pad->before.size()); axis-- > 0;) {
    const auto border = [&](int64_t extent) {
      Shape shape = builder.shape(result);
      shape[axis] = extent;
      const NodeId value = builder.constant(Tensor::from_reals({element, {}}, {&pad->value, 1}));
      return builder.add(Broadcast{shape}, {value});
    };
    if (pad->before[axis] + pad->after[axis] == 0) continue;
    result =
        builder.add(Concat{axis}, {border(pad->before[axis]), result, border(pad->after[axis])});
  }
  return result;
}

/// The share of each output's taps that lie inside the input.
std::vector<double> coverage(const Slide& slide, int64_t input) {
  std::vector<double> shares(slide.output_extent(input));
  for (int64_t i = 0; i < std::ssize(shares); ++i) {
    for (int64_t tap = 0; tap < slide.size; ++tap) {
      if (slide.source(i, tap) >= 0 && slide.source(i, tap) < input) ++shares[i];
    }
    shares[i] = std::max(shares[i], 1.0) / static_cast<double>(slide.size);
  }
  return shares;
}

/// An average -> a mean of the whole image, or a depthwise convolution with equal weights, and
/// then a factor that takes the padding out of the divisor.
Outcome average_to_conv(Patch& patch) {
  const auto* pool = patch.as<Pool>(patch.id());
  if (!pool || pool->kind != PoolKind::kAverage || !patch.root().type.element.real()) return {};
  const Window& window = pool->window;
  const Element& element = patch.root().type.element;
  const Shape& image = patch.shape(patch.input(0));
  Builder& builder = patch.replacing({patch.id()});
  if (!window.padded() && window.y.size == image[1] && window.x.size == image[2]) {
    return builder.add(Reduce{ReduceKind::kMean, {1, 2}}, {patch.input(0)}, element);
  }

  const Element ones{DType::kI8,
                     Quantization::per_tensor(1 / static_cast<float>(window.taps()), 0)};
  const Tensor filter({ones, {image[3], window.y.size, window.x.size, 1}});
  std::ranges::fill(filter.values<int8_t>(), 1);
  const NodeId mean =
      builder.add(Conv{window, image[3]},
                  {patch.input(0), builder.constant(filter), builder.filled({image[3]}, 0)},
                  window.padded() ? Element{} : element);
  if (!window.padded()) return mean;

  std::vector<double> factors;
  const std::vector<double> columns = coverage(window.x, image[2]);
  for (const double row : coverage(window.y, image[1])) {
    for (const double column : columns) factors.push_back(1 / (row * column));
  }
  const Shape& shape = patch.root().type.shape;
  const NodeId factor =
      builder.constant(Tensor::from_reals({{}, {shape[1], shape[2], 1}}, factors));
  return builder.add(Binary{BinaryKind::kMul}, {mean, factor}, element);
}

/// A large maximum -> one down the columns, then one along the rows.
Outcome separate_max_pool(Patch& patch) {
  constexpr int64_t kMostTaps = 25;
  const auto* pool = patch.as<Pool>(patch.id());
  if (!pool || pool->kind != PoolKind::kMax || pool->window.taps() <= kMostTaps) return {};
  if (pool->window.y.size == 1 || pool->window.x.size == 1) return {};
  Builder& builder = patch.replacing({patch.id()});
  const NodeId columns = builder.add(Pool{PoolKind::kMax, {.y = pool->window.y}}, {patch.input(0)});
  return builder.add(Pool{PoolKind::kMax, {.x = pool->window.x}}, {columns},
                     patch.root().type.element);
}

/// A maximum or a nearest Resize only picks elements, so it can be converted afterwards.
Outcome convert_after_picking(Patch& patch) {
  const Node& root = patch.root();
  const auto* pool = root.op.as<Pool>();
  const auto* resize = root.op.as<Resize>();
  if (!(pool && pool->kind == PoolKind::kMax) && !(resize && resize->nearest())) return {};
  const Element& input = patch.element(patch.input(0));
  if (input == root.type.element || !is_native(input)) return {};
  Builder& builder = patch.replacing({patch.id()});
  return builder.convert(builder.add(root.op, root.inputs), root.type.element);
}

Outcome split_off_matmul_bias(Patch& patch) {
  const Node& root = patch.root();
  if (!root.op.as<MatMul>() || root.inputs.size() < 3 || !root.type.element.real()) return {};
  Builder& builder = patch.replacing({patch.id()});
  const NodeId product = builder.add(MatMul{}, {patch.input(0), patch.input(1)}, Element{});
  return builder.add(Binary{BinaryKind::kAdd}, {product, patch.input(2)}, root.type.element);
}

/// Constant operands and plain bytes get the form that use_native_bytes gave the activations.
Outcome read_native_bytes(Patch& patch) {
  const Node& root = patch.root();
  if (!is_pointwise(root.op) || root.op.as<Lookup>() || !root.type.element.real()) return {};
  std::vector<NodeId> inputs = root.inputs;
  for (NodeId& input : inputs) {
    const Element& element = patch.element(input);
    if (!is_byte(element.dtype) || element.quant.per_channel() || is_native(element)) continue;
    if (root.op.as<Convert>() && root.type.element == native_twin(element)) continue;
    input = patch.replacing({patch.id()}).convert(input, native_twin(element));
  }
  if (inputs == root.inputs) return {};
  return patch.replacing({patch.id()}).add(root.op, inputs, root.type.element);
}

/// Rounding keeps the order of numbers, so a constant bound may as well be quantized beforehand.
Outcome quantize_bound(Patch& patch) {
  const auto* binary = patch.as<Binary>(patch.id());
  if (!binary || (binary->kind != BinaryKind::kMin && binary->kind != BinaryKind::kMax)) return {};
  const Element& element = patch.root().type.element;
  const NodeId bound = patch.input(1);
  if (!is_native(element) || patch.element(patch.input(0)) != element) return {};
  if (!patch[bound].constant || patch.element(bound) == element) return {};
  Builder& builder = patch.replacing({patch.id()});
  return builder.add(*binary, {patch.input(0), builder.convert(bound, element)}, element);
}

/// An operator with no kernel for its types -> the same in float32, between conversions.
Outcome compute_in_float(Patch& patch) {
  const Node& root = patch.root();
  const auto convertible = [](const Element& element) {
    return is_native(element) || element.dtype == DType::kF32 || element.dtype == DType::kF16;
  };
  const std::optional<Objection> objection = why_no_kernel(patch.graph(), root);
  if (!objection || !objection->float_would_do || !convertible(root.type.element)) return {};
  if (!std::ranges::all_of(root.inputs, [&](NodeId id) {
        return patch[id].constant || convertible(patch.element(id));
      })) {
    return Decline{"an input has no fast conversion"};
  }

  Builder& builder = patch.replacing({patch.id()});
  std::vector<NodeId> inputs = root.inputs;
  for (NodeId& input : inputs) input = builder.convert(input, {});
  if (inputs == root.inputs && patch.is_f32(patch.id())) return {};
  const NodeId result = root.op.as<Convert>() ? inputs[0] : builder.add(root.op, inputs, Element{});
  return builder.convert(result, root.type.element);
}

/// Conv -> FusedConv, and a pointwise operator -> Chain, which fuse_chain can then join.
Outcome make_fusible(Patch& patch) {
  const Node& root = patch.root();
  const auto* conv = root.op.as<Conv>();
  if ((!conv && !is_pointwise(root.op)) || why_no_kernel(patch.graph(), root)) return {};
  Builder& builder = patch.replacing({patch.id()});
  if (conv) return builder.add(FusedConv{*conv, root.type.element}, root.inputs);

  Stage stage{root.op, root.type.element};
  std::vector<NodeId> inputs = root.inputs;
  if (inputs.size() == 2) {
    const auto runs = [&](NodeId id) {
      return !patch[id].constant && patch.shape(id) == root.type.shape;
    };
    stage.operand = 1;
    stage.operand_first = patch[inputs[0]].constant || (!runs(inputs[0]) && runs(inputs[1]));
    if (stage.operand_first) std::swap(inputs[0], inputs[1]);
    if (!runs(inputs[0])) inputs[0] = builder.add(Broadcast{root.type.shape}, {inputs[0]});
  }
  return builder.add(Chain{{stage}}, inputs);
}

}  // namespace

void lower(Graph& graph) {
  use_native_bytes(graph);
  optimize(graph);
  rewrite(graph, {FERRULE_RULE(drop_identity), FERRULE_RULE(tabulate), FERRULE_RULE(pad_to_concat),
                  FERRULE_RULE(average_to_conv), FERRULE_RULE(separate_max_pool),
                  FERRULE_RULE(convert_after_picking), FERRULE_RULE(split_off_matmul_bias),
                  FERRULE_RULE(quantize_bound), FERRULE_RULE(read_native_bytes),
                  FERRULE_RULE(compute_in_float)});
  rewrite(graph, {FERRULE_RULE(make_fusible), FERRULE_RULE(fuse_chain)});
}

}  // namespace ferrule::cpu
