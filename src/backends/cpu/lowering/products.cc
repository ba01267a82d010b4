#include <algorithm>
#include <cstdlib>

#include "backends/cpu/lowering/rules.h"
#include "backends/cpu/native_bytes.h"
#include "backends/cpu/support.h"
#include "base/arithmetic.h"
#include "ops/elementwise.h"
#include "ops/fused.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "passes/patterns.h"

namespace ferrule::cpu {
namespace {

/// Plain bytes, perhaps less one zero point of their own range, and then reshaped or transposed.
struct OffsetBytes {
  NodeId bytes = 0;
  std::optional<NodeId> zero_point;
  std::vector<NodeId> moves;
  std::vector<NodeId> nodes;
};

bool is_plain_byte(const Element& element) { return is_byte(element.dtype) && !element.real(); }

bool holds_differences(const Element& element) {
  return element == Element{DType::kI16} || element == Element{DType::kI32} ||
         element == Element{DType::kI64};
}

std::optional<OffsetBytes> match_offset_bytes(const Patch& patch, NodeId id) {
  constexpr size_t kMostMoves = 8;
  OffsetBytes match;
  for (; match.moves.size() < kMostMoves && (patch.as<Reshape>(id) || patch.as<Transpose>(id));
       id = patch[id].inputs[0]) {
    match.moves.insert(match.moves.begin(), id);
  }
  match.nodes = match.moves;
  const auto before_cast = [&](NodeId value) {
    if (!patch.as<Convert>(value) || !holds_differences(patch.element(value))) return value;
    match.nodes.push_back(value);
    return patch[value].inputs[0];
  };
  if (is_binary(patch, id, BinaryKind::kSub) && holds_differences(patch.element(id))) {
    match.nodes.push_back(id);
    match.zero_point = before_cast(patch[id].inputs[1]);
    if (patch.shape(id) != patch.shape(patch[id].inputs[0])) return {};
    id = patch[id].inputs[0];
  }
  match.bytes = before_cast(id);
  const Element& element = patch.element(match.bytes);
  if (!is_plain_byte(element)) return {};
  if (!match.zero_point) return match;

  const double lowest = element.dtype == DType::kI8 ? -128 : 0;
  const std::optional<double> fixed = patch.scalar(*match.zero_point);
  const TensorType& zero = patch[*match.zero_point].type;
  const bool in_range = fixed ? !zero.element.real() && *fixed >= lowest && *fixed <= lowest + 255
                              : zero.element == element && zero.count() == 1;
  return in_range ? std::optional(match) : std::nullopt;
}

/// Whole numbers as floats, none larger than `bound`, that count `factor` times.
struct Digit {
  NodeId node;
  int64_t bound;
  int64_t factor;
};

/// The digits of the integers of `id`, less their zero points.
std::vector<Digit> digits_of(const Patch& patch, Builder& builder, NodeId id) {
  const bool bytes = is_byte(patch.element(id).dtype) || match_offset_bytes(patch, id);
  if (Quantization unit = patch.element(id).quant; !unit.scales.empty()) {
    std::ranges::fill(unit.scales, 1.0F);
    id = builder.add(Reinterpret{unit}, {id});
  }
  const NodeId whole = builder.convert(id, {});
  if (bytes) return {{whole, 255, 1}};
  const auto times = [&](NodeId x, double factor) {
    return builder.add(Binary{BinaryKind::kMul}, {x, builder.filled({}, factor)});
  };
  const NodeId high = builder.add(Unary{UnaryKind::kRound}, {times(whole, 1.0 / 256)});
  const NodeId low = builder.add(Binary{BinaryKind::kAdd}, {times(high, -256), whole});
  return {{high, 256, 256}, {low, 128, 1}};
}

/// The products of two digits, over as much of the depth each as float32 sums exactly.
std::vector<NodeId> exact_products(Builder& builder, const Digit& a, const Digit& b) {
  const int64_t depth = builder.shape(a.node).back();
  const int64_t longest = (int64_t{1} << 24) / (a.bound * b.bound);
  const int64_t length = ceil_div(depth, ceil_div(depth, longest));
  std::vector<NodeId> products;
  for (int64_t first = 0; first < depth; first += length) {
    const auto part = [&](NodeId x, int from_end) {
      const Shape& shape = builder.shape(x);
      const Range range{first, std::min(length, depth - first)};
      return builder.add(Slice::along(shape, static_cast<int>(shape.size()) - from_end, range),
                         {x});
    };
    products.push_back(builder.add(MatMul{}, {part(a.node, 1), part(b.node, 2)}));
  }
  return products;
}

NodeId exact_sum(Builder& builder, std::span<const Digit> left, std::span<const Digit> right) {
  const Element wide{left.size() * right.size() > 1 ? DType::kI64 : DType::kI32};
  std::optional<NodeId> total;
  for (const Digit& a : left) {
    for (const Digit& b : right) {
      const std::vector<NodeId> products = exact_products(builder, a, b);
      if (products.size() == 1 && wide.dtype == DType::kI32) return products[0];
      const Tensor factor = Tensor::from_integers({}, Shape{a.factor * b.factor}, wide.dtype);
      for (const NodeId product : products) {
        const NodeId term =
            builder.add(Binary{BinaryKind::kMul},
                        {builder.convert(product, {DType::kI32}), builder.constant(factor)}, wide);
        total = total ? builder.add(Binary{BinaryKind::kAdd}, {term, *total}) : term;
      }
    }
  }
  return total.value();
}

}  // namespace

Outcome quantize_plain_conv(Patch& patch) {
  const Node& root = patch.root();
  const auto* conv = root.op.as<Conv>();
  std::optional<OffsetBytes> match =
      conv ? match_offset_bytes(patch, patch.input(0)) : std::nullopt;
  if (!match) return {};
  if (patch[match->bytes].constant) return Decline{"only the zero point is computed"};
  const std::optional<double> fixed = match->zero_point ? patch.scalar(*match->zero_point) : 0.0;

  match->nodes.insert(match->nodes.begin(), patch.id());
  Builder& builder = patch.replacing(match->nodes);
  const Quantization unit = Quantization::per_tensor(1, static_cast<int32_t>(fixed.value_or(0)));
  NodeId image = builder.add(Reinterpret{unit}, {match->bytes});
  image = builder.convert(image, native_twin(builder.type(image).element));
  for (const NodeId move : match->moves) image = builder.add(patch[move].op, {image});
  std::vector<NodeId> inputs{image, patch.input(1), patch.input(2)};
  const NodeId plain = builder.add(*conv, inputs, root.type.element);
  if (fixed) return plain;
  if (root.type.element.real() || why_no_kernel(patch.graph(), patch[plain])) {
    return Decline{"there is no kernel that takes this zero point at run time"};
  }
  inputs.push_back(builder.reshape(match->zero_point.value(), {}));
  return builder.add(FusedConv{*conv, root.type.element, {}, inputs.size() - 1}, inputs);
}

Outcome widen_conv_result(Patch& patch) {
  const Node& root = patch.root();
  if (!root.op.as<Conv>() || !root.type.element.real() || patch.is_f32(patch.id())) return {};
  if (root.type.dtype() == DType::kF64 || !multiplies_integers(patch.graph(), root)) return {};
  if (is_byte_conv(patch.graph(), root)) return {};
  Builder& builder = patch.replacing({patch.id()});
  return builder.convert(builder.add(root.op, root.inputs, Element{}), root.type.element);
}

Outcome split_off_matmul_bias(Patch& patch) {
  const Node& root = patch.root();
  if (!root.op.as<MatMul>() || root.inputs.size() < 3 || !root.type.element.real()) return {};
  Builder& builder = patch.replacing({patch.id()});
  const NodeId product = builder.add(MatMul{}, {patch.input(0), patch.input(1)}, Element{});
  return builder.add(Binary{BinaryKind::kAdd}, {product, patch.input(2)}, root.type.element);
}

Outcome multiply_exactly(Patch& patch) {
  // Bounds the number of products, and keeps the sums of bytes within int32.
  constexpr int64_t kMostDepth = 1 << 15;
  const Node& root = patch.root();
  if (!root.op.as<MatMul>() || root.inputs.size() != 2) return {};
  const TensorType& a = patch[patch.input(0)].type;
  const TensorType& b = patch[patch.input(1)].type;
  const auto is_integer = [&](NodeId id) {
    return is_narrow(patch.element(id)) || match_offset_bytes(patch, id);
  };
  if (!std::ranges::all_of(root.inputs, is_integer) || a.count() == 0) return {};
  if (a.shape.back() > kMostDepth) return Decline{"the sums are too long"};
  if (a.quant().per_channel() ||
      (b.quant().per_channel() && b.quant().axis != std::ssize(b.shape) - 1)) {
    return Decline{"the scales vary along another axis than the columns"};
  }
  const Element& result = root.type.element;
  if (!result.real() && (a.element.real() || b.element.real())) return {};

  Builder& builder = patch.replacing({patch.id()});
  const std::vector<Digit> left = digits_of(patch, builder, patch.input(0));
  const NodeId sums = exact_sum(builder, left, digits_of(patch, builder, patch.input(1)));
  if (!result.real()) {
    return builder.convert(patch.is_f32(sums) ? builder.convert(sums, {DType::kI32}) : sums,
                           result);
  }
  std::vector<double> scales(std::max<size_t>(b.quant().scales.size(), 1), a.quant().scale());
  for (int64_t i = 0; i < std::ssize(scales); ++i) scales[i] *= b.quant().scale(i);
  const NodeId scale = builder.constant(Tensor::from_reals({{}, {std::ssize(scales)}}, scales));
  return builder.add(Binary{BinaryKind::kMul}, {builder.convert(sums, {}), scale}, result);
}

}  // namespace ferrule::cpu
