#include <cmath>

#include "backends/conformance.h"
#include "backends/random_graph.h"
#include "ops/conv.h"
#include "ops/conv_transpose.h"
#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/pool.h"
#include "ops/reduce.h"
#include "ops/resize.h"

namespace ferrule::testing {
namespace {

class Generator {
 public:
  Generator(TestModel& model, Form form)
      : model_(model), form_(form), dtype_(model.pick({DType::kI8, DType::kU8})) {}

  std::vector<NodeId> outputs() {
    // A few are large enough for their steps to have several tasks.
    const int64_t size = model_.chance(8) ? 4 : 1;
    const Shape image{model_.pick({1, 1, 2, 3}), model_.between(1, 12 * size),
                      model_.between(1, 20 * size), channels()};
    values_.push_back(model_.input(image, element()));
    for (int64_t left = model_.between(2, 14); left > 0; --left) {
      const NodeId value = grow(model_.chance(75) ? values_.back() : any());
      if (model_.type(value).count() < 8000 * size * size) values_.push_back(value);
    }
    if (form_ == Form::kFloat || model_.chance(70)) return {values_.back(), any()};
    return {values_.back(), model_.add(TopK{axis()}, {any()})};
  }

 private:
  int64_t channels() { return model_.pick({1, 3, 4, 6, 8, 8, 12, 16}); }
  NodeId any() { return values_[model_.between(0, std::ssize(values_) - 1)]; }
  int axis() { return model_.pick({0, 1, 2, 3, 3, 3, 3}); }

  Element element(int exponent = -4) {
    if (form_ != Form::kInt16x8) return bytes(exponent);
    return quantized(std::ldexp(1.0F, exponent - 8 + model_.pick({0, 0, 1})), 0, DType::kI16);
  }

  Element bytes(int exponent) {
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
    switch (model_.between(0, 21)) {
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
      case 14: return transposed_conv(x);
      case 15: return matmul(x);
      case 16: return gather(x);
      case 17: return select(x);
      case 18: return form_ == Form::kFloat ? transformer(x) : per_channel(x);
      case 19: return form_ == Form::kFloat ? gelu(x) : matmul(x);
      case 20: return doubled(x, Interpolation::kLinear, -0.25);
      default: return doubled(x, Interpolation::kFloor, 0);
    }
  }

  NodeId conv(NodeId x, const Window& window, int64_t outputs = 0) {
    const int64_t inputs = model_.shape(x)[3];
    int64_t groups = 1;
    if (inputs > 64 || (outputs == 0 && model_.chance(30))) groups = inputs;
    if (groups == 1 && outputs == 0 && inputs % 2 == 0 && model_.chance(20)) groups = 2;
    if (outputs == 0)
      outputs = groups * (groups == inputs ? model_.pick({1, 1, 1, 2}) : channels());
    const Shape filter{outputs, window.y.size, window.x.size, inputs / groups};
    if (form_ == Form::kDynamic) return dynamic_conv(Conv{window, groups}, x, filter);
    return convolve(Conv{window, groups}, x, filter);
  }

  NodeId transposed_conv(NodeId x) {
    const Shape shape = model_.shape(x);
    if (element_count(shape) > 2000) return x;
    const Window window{random_transposed_slide(model_, shape[1]),
                        random_transposed_slide(model_, shape[2])};
    return convolve(ConvTranspose{window}, x, {channels(), window.y.size, window.x.size, shape[3]});
  }

  /// With scales that keep the sums over `depth` in range.
  NodeId weights(const Shape& shape, int64_t depth, int channel_axis) {
    const int exponent = -7 - std::ilogb(depth) / 2;
    Element element = bytes(exponent);
    if (element.quantized() && shape[channel_axis] > 1 && model_.chance(50)) {
      element = {DType::kI8, {{}, std::vector<int32_t>(shape[channel_axis]), channel_axis}};
      for (int64_t c = 0; c < shape[channel_axis]; ++c) {
        element.quant.scales.push_back(bytes(exponent).quant.scale());
      }
    }
    return model_.constant(shape, element, std::ldexp(256.0, exponent));
  }

  NodeId convolve(const Op& op, NodeId x, const Shape& filter) {
    std::vector<NodeId> operands{x, weights(filter, element_count(filter) / filter[0], 0),
                                 model_.constant({filter[0]}, bytes(-6))};
    if (form_ != Form::kQuantizeDequantize) return model_.add(op, operands, element());
    operands[0] = model_.add(Convert{}, {x}, Element{});
    NodeId sums = model_.add(op, operands);
    if (model_.chance(30)) sums = model_.add(Unary::clamp(0, 6), {sums});
    return model_.add(Convert{}, {sums}, element());
  }

  NodeId dynamic_conv(const Conv& op, NodeId x, const Shape& filter) {
    const Element plain{dtype_};
    const double step = model_.pick({0.0625, 0.25});
    const NodeId scale = model_.input(Tensor::from_reals({}, {&step, 1}));
    const NodeId zero = model_.input({}, plain);
    NodeId y = model_.add(Unary{UnaryKind::kRound}, {apply(BinaryKind::kDiv, x, scale)});
    y = model_.add(Convert{}, {apply(BinaryKind::kAdd, y, model_.add(Convert{}, {zero}))}, plain);
    y = model_.add(Binary{BinaryKind::kSub}, {y, zero}, Element{DType::kI16});
    y = model_.add(op,
                   {y, model_.constant(filter, {DType::kI8}), model_.constant({filter[0]}, plain)},
                   Element{DType::kI32});
    const NodeId factor = apply(BinaryKind::kMul, scale, model_.scalar(0x1p-10));
    return model_.add(Binary{BinaryKind::kMul}, {model_.add(Convert{}, {y}), factor}, element());
  }

  NodeId apply(BinaryKind kind, NodeId a, NodeId b) { return model_.add(Binary{kind}, {a, b}); }

  NodeId matmul(NodeId x) {
    const Shape shape = model_.shape(x);
    Shape right{shape[0], shape[1], shape[3], channels()};
    if (shape[3] > 256) return x;
    if (model_.chance(50)) return add(MatMul{}, {x, model_.input(right, element(-8))}, element());
    if (model_.chance(50)) right.erase(right.begin(), right.begin() + 2);
    const NodeId b = weights(right, shape[3], static_cast<int>(right.size()) - 1);
    return model_.add(MatMul{}, {x, b}, element());
  }

  NodeId gather(NodeId x) {
    const int along = axis();
    const Element index{DType::kI32};
    const Shape count{model_.between(1, 9)};
    const NodeId any =
        model_.chance(50) ? model_.input(count, index) : model_.constant(count, index);
    const Tensor extent = Tensor::from_integers({}, Shape{model_.shape(x)[along]}, index.dtype);
    return model_.add(Gather{along},
                      {x, apply(BinaryKind::kFloorMod, any, model_.constant(extent))});
  }

  NodeId select(NodeId x) {
    Shape shape = model_.shape(x);
    shape[axis()] = 1;
    // Computed floats differ in their last digits, which could decide a comparison.
    const NodeId tested = form_ == Form::kFloat ? model_.input(shape) : x;
    const NodeId positive = apply(BinaryKind::kGreater, tested, model_.scalar(0));
    return model_.add(Select{}, {x, model_.constant(shape, element()), positive}, element());
  }

  NodeId doubled(NodeId x, Interpolation interpolation, double origin) {
    const Shape shape = model_.shape(x);
    // A blend of 16-bit numbers has more digits than a float.
    if (form_ == Form::kInt16x8) interpolation = Interpolation::kFloor;
    return move(Resize{interpolation, {2 * shape[1], 0.5, origin}, {2 * shape[2], 0.5, origin}},
                {x});
  }

  /// Rounds to a scale for each channel, and back.
  NodeId per_channel(NodeId x) {
    const int64_t count = model_.shape(x)[3];
    if (count == 1) return x;
    Element rounded{dtype_, {.axis = 3}};
    for (int64_t c = 0; c < count; ++c) {
      const Quantization own = bytes(-4).quant;
      rounded.quant.scales.push_back(own.scale());
      rounded.quant.zero_points.push_back(own.zero_point());
    }
    return model_.add(Convert{}, {model_.add(Convert{}, {x}, rounded)}, element());
  }

  /// Layer norm and self-attention, as exporters spell them.
  NodeId transformer(NodeId x) {
    if (model_.shape(x)[2] > 100) return x;
    const Reduce mean{ReduceKind::kMean, {axis()}};
    const NodeId centred =
        model_.chance(70) ? apply(BinaryKind::kSub, x, model_.add(mean, {x})) : x;
    NodeId spread = model_.add(mean, {apply(BinaryKind::kPow, centred, model_.scalar(2))});
    spread =
        model_.add(Unary{UnaryKind::kSqrt}, {apply(BinaryKind::kAdd, spread, model_.scalar(0.5))});
    const NodeId y = apply(BinaryKind::kDiv, centred, spread);
    NodeId scores = model_.add(MatMul{}, {y, model_.add(Transpose{{0, 1, 3, 2}}, {y})});
    scores =
        apply(BinaryKind::kDiv, scores, model_.scalar(static_cast<double>(model_.shape(x)[3])));
    if (model_.chance(50)) {
      scores = apply(BinaryKind::kAdd, scores, model_.input({model_.shape(x)[2]}));
    }
    return model_.add(MatMul{}, {model_.add(Softmax{3}, {scores}), x});
  }

  NodeId gelu(NodeId x) {
    const NodeId curve =
        model_.add(Unary{UnaryKind::kErf}, {apply(BinaryKind::kDiv, x, model_.scalar(M_SQRT2))});
    const NodeId twice =
        apply(BinaryKind::kMul, x, apply(BinaryKind::kAdd, curve, model_.scalar(1)));
    return apply(BinaryKind::kMul, twice, model_.scalar(0.5));
  }

  NodeId same_size_conv(NodeId x) {
    const Slide slide = model_.pick<Slide>({{}, {3, 1, 1, 1, 1}});
    return conv(x, {slide, slide}, model_.shape(x)[3]);
  }

  NodeId gate(NodeId x) {
    // Only a table rounds a sigmoid exactly as the reference does.
    const Unary curve = form_ == Form::kInt16x8 ? Unary{UnaryKind::kHardSigmoid, 0.25F, 0.5F}
                                                : Unary{UnaryKind::kSigmoid};
    const NodeId sigmoid = add(curve, {x}, element(-7));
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

}  // namespace

std::vector<NodeId> random_graph(TestModel& model, Form form) {
  return Generator(model, form).outputs();
}

}  // namespace ferrule::testing
