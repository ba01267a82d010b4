// Whole random graphs, which exercise the passes, views and the arena together.
//
// Quantized graphs have scales that are powers of two, and even zero points. Every step is then
// exact in float32, ties included, so the outputs must equal the reference's bit for bit.

#include <cmath>

#include "backends/conformance.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/movement.h"
#include "ops/pool.h"
#include "ops/resize.h"

namespace ferrule::testing {
namespace {

enum class Form : uint8_t { kFloat, kQuantized, kQuantizeDequantize };

class Generator {
 public:
  Generator(TestModel& model, Form form)
      : model_(model), form_(form), dtype_(model.pick({DType::kI8, DType::kU8})) {}

  std::vector<NodeId> outputs() {
    const Shape image{model_.pick({1, 1, 2}), model_.between(1, 12), model_.between(1, 20),
                      channels()};
    values_.push_back(model_.input(image, element()));
    for (int64_t left = model_.between(2, 14); left > 0; --left) {
      const NodeId value = grow(model_.chance(75) ? values_.back() : any());
      if (model_.type(value).count() < 8000) values_.push_back(value);
    }
    return {values_.back(), any()};
  }

 private:
  int64_t channels() { return model_.pick({1, 3, 4, 6, 8, 8, 12, 16}); }
  NodeId any() { return values_[model_.between(0, std::ssize(values_) - 1)]; }
  int axis() { return model_.pick({0, 1, 2, 3, 3, 3, 3}); }

  Element element(int exponent = -4) {
    if (form_ == Form::kFloat) return {};
    const auto zero_point = static_cast<int32_t>(2 * model_.between(-10, 10));
    return quantized(std::ldexp(1.0F, exponent + model_.pick({0, 0, 1})),
                     zero_point + (dtype_ == DType::kU8 ? 128 : 0), dtype_);
  }

  /// Adds an operator as the form spells it.
  NodeId add(const Op& op, std::vector<NodeId> inputs, const Element& result) {
    if (form_ != Form::kQuantizeDequantize) return model_.add(op, inputs, result);
    for (NodeId& input : inputs) input = model_.add(Convert{}, {input}, Element{});
    return model_.add(Convert{}, {model_.add(op, inputs)}, result);
  }
  NodeId move(const Op& op, const std::vector<NodeId>& inputs) {
    return add(op, inputs, model_.type(inputs[0]).element);
  }

  NodeId grow(NodeId x) {
    const Shape shape = model_.shape(x);
    switch (model_.between(0, 14)) {
      case 0:
      case 1:
      case 2: return conv(x, {random_slide(model_, shape[1]), random_slide(model_, shape[2])});
      case 3: return add(Binary{BinaryKind::kAdd}, {x, gate(same_size_conv(x))}, element());
      case 4: return gate(x);
      case 5: return add(Unary::clamp(0, model_.pick({6.0F, Unary::kInfinity})), {x}, element());
      case 6: return binary(x);
      case 7: return slice(x);
      case 8:
      case 9: return concat(x);
      case 10: return move(Transpose{model_.permutation(4)}, {x});
      case 11: return reshape(x);
      case 12: return pad(x);
      case 13:
        return move(
            Pool{PoolKind::kMax,
                 {random_slide(model_, shape[1], false), random_slide(model_, shape[2], false)}},
            {x});
      default:
        return move(Resize{Interpolation::kFloor, {2 * shape[1], 0.5}, {2 * shape[2], 0.5}}, {x});
    }
  }

  NodeId conv(NodeId x, const Window& window, int64_t outputs = 0) {
    const int64_t inputs = model_.shape(x)[3];
    const bool depthwise = inputs > 64 || (outputs == 0 && model_.chance(30));
    if (outputs == 0) outputs = depthwise ? inputs : channels();
    const Shape filter{outputs, window.y.size, window.x.size, depthwise ? 1 : inputs};
    const int64_t depth = element_count(filter) / outputs;
    const int exponent = -7 - std::ilogb(depth) / 2;
    const NodeId weights = model_.constant(filter, element(exponent), std::ldexp(256.0, exponent));
    NodeId bias = model_.constant({outputs}, element(-6));
    std::vector<NodeId> operands{x, weights, bias};
    if (form_ != Form::kQuantizeDequantize) {
      return model_.add(Conv{window, depthwise ? inputs : 1}, operands, element());
    }
    operands[0] = model_.add(Convert{}, {x}, Element{});
    NodeId sums = model_.add(Conv{window, depthwise ? inputs : 1}, operands);
    if (model_.chance(30)) sums = model_.add(Unary::clamp(0, 6), {sums});
    return model_.add(Convert{}, {sums}, element());
  }

  NodeId same_size_conv(NodeId x) {
    const Slide slide = model_.pick<Slide>({{}, {3, 1, 1, 1, 1}});
    return conv(x, {slide, slide}, model_.shape(x)[3]);
  }

  NodeId gate(NodeId x) {
    const NodeId sigmoid = add(Unary{UnaryKind::kSigmoid}, {x}, element(-7));
    return add(Binary{BinaryKind::kMul}, {x, sigmoid}, element());
  }

  NodeId binary(NodeId x) {
    NodeId other = any();
    if (model_.shape(other) != model_.shape(x)) {
      Shape shape = model_.shape(x);
      for (int64_t& extent : shape) extent = model_.chance(60) ? 1 : extent;
      other = model_.chance(50) ? model_.constant(shape, element(-6))
                                : model_.input(shape, element(-6));
    }
    const Binary op{model_.pick({BinaryKind::kAdd, BinaryKind::kSub, BinaryKind::kMul,
                                 BinaryKind::kMax, BinaryKind::kPrelu})};
    return add(op, model_.chance(50) ? std::vector{x, other} : std::vector{other, x}, element());
  }

  NodeId slice(NodeId x) {
    const int along = axis();
    const int64_t extent = model_.shape(x)[along];
    const int64_t start = model_.chance(50) ? extent / 2 : model_.between(0, extent - 1);
    const int64_t step = model_.pick({1, 1, 1, 2, -1});
    const Range range = Range::clipped(start, step > 0 ? extent : -extent - 1, step, extent);
    return move(Slice::along(model_.shape(x), along, range), {x});
  }

  NodeId concat(NodeId x) {
    const int along = axis();
    std::vector<NodeId> parts{x};
    for (const NodeId other : values_) {
      Shape shape = model_.shape(other);
      shape[along] = model_.shape(x)[along];
      if (shape == model_.shape(x) && parts.size() < 3 && model_.chance(50)) parts.push_back(other);
    }
    if (model_.chance(50)) parts.push_back(same_size_conv(x));
    if (const int64_t extent = model_.shape(x)[along]; extent > 1 && model_.chance(30)) {
      const int64_t half = extent / 2;
      parts.push_back(move(Slice::along(model_.shape(x), along, {0, half}), {x}));
      parts.push_back(move(Slice::along(model_.shape(x), along, {half, extent - half}), {x}));
    }
    if (model_.chance(50)) std::ranges::reverse(parts);
    return move(Concat{along}, parts);
  }

  /// Moves a factor from one axis to a neighbour.
  NodeId reshape(NodeId x) {
    Shape shape = model_.shape(x);
    const int64_t from = model_.between(0, 3);
    const int64_t to = from == 0 || (from < 3 && model_.chance(50)) ? from + 1 : from - 1;
    const int64_t factor = shape[from] % 2 == 0 && model_.chance(50) ? 2 : shape[from];
    shape[from] /= factor;
    shape[to] *= factor;
    return move(Reshape{shape}, {x});
  }

  NodeId pad(NodeId x) {
    Pad op{Shape(4), Shape(4), model_.pick({0, 0, 1}) * 1.0};
    for (const int along : {1, 2, 3}) {
      if (along == 3 && model_.chance(70)) continue;
      op.before[along] = model_.between(0, 2);
      op.after[along] = model_.between(0, 4);
    }
    const NodeId padded = move(op, {x});
    return model_.chance(50) ? same_size_conv(padded) : padded;
  }

  TestModel& model_;
  Form form_;
  DType dtype_;
  std::vector<NodeId> values_;
};

class RandomGraphs : public Conformance {
 protected:
  static void check(Form form) {
    for_each_seed(150, [&](TestModel& model) {
      const std::vector<NodeId> outputs = Generator(model, form).outputs();
      expect_conforms(model, outputs, 0, model.chance(5) ? 2 : 1);
    });
  }
};
FERRULE_FOR_EACH_ISA(RandomGraphs);

TEST_P(RandomGraphs, Float) { check(Form::kFloat); }
TEST_P(RandomGraphs, Quantized) { check(Form::kQuantized); }
TEST_P(RandomGraphs, QuantizeDequantize) { check(Form::kQuantizeDequantize); }

}  // namespace
}  // namespace ferrule::testing
