#include "formats/onnx/scaling.h"

#include "base/arithmetic.h"
#include "formats/composite_movement.h"

namespace ferrule::onnx {
namespace {

/// The parameters for the type of a tensor of `rank`, if they can go there.
std::optional<Quantization> as_quantization(const Scaling& scaling, size_t rank) {
  const Builder& builder = scaling.scale.builder();
  const std::optional<Tensor>& scale = builder[scaling.scale].constant;
  if (!scale || (scale->type().rank() > 1 && scale->type().count() != 1) || scaling.block > 0)
    return {};
  Shape zero_points;
  if (scaling.zero_point) {
    const std::optional<Tensor>& zero_point = builder[*scaling.zero_point].constant;
    if (!zero_point) return {};
    zero_points = zero_point->integers();
  }
  const std::vector<double> scales = scale->reals();
  return make_quantization({scales.begin(), scales.end()}, zero_points,
                           scales.size() > 1 ? resolve_axis(scaling.axis, rank) : 0);
}

Expr dynamic_scale(Expr lowest, Expr highest) {
  const Expr range = highest - lowest;
  return range.apply(BinaryKind::kEqual, 0.0).select(range.like(1), range / 255.0);
}

}  // namespace

Scaling Scaling::at(const Translation& t, size_t index, int64_t axis, int64_t block) {
  return {t.expr(index), t.optional_expr(index + 1), axis, block};
}

Expr Scaling::spread(Expr parameter, const Shape& shape) const {
  Builder& builder = parameter.builder();
  parameter = parameter.as(DType::kF32);
  if (element_count(parameter.shape()) == 1) return parameter.reshape({});
  const int along = resolve_axis(axis, shape.size());
  if (block > 0) {
    Shape blocks = shape;
    blocks[along] = ceil_div(shape[along], std::min(block, kMaxElements));
    require(parameter.shape() == blocks, "parameters of {} do not fit blocks of {} in {}",
            to_string(parameter.shape()), block, to_string(shape));
    return parameter.with(narrow(builder,
                                 repeat(builder, parameter, along, std::min(block, shape[along])),
                                 along, 0, shape[along]));
  }
  if (parameter.shape().size() > 1) {
    require(broadcast(parameter.shape(), shape) == shape, "parameters of {} do not fit {}",
            to_string(parameter.shape()), to_string(shape));
    return parameter;
  }
  Shape list(shape.size() - along, 1);
  list[0] = shape[along];
  return parameter.reshape(list);
}

NodeId Scaling::numbers(NodeId x) const {
  Builder& builder = scale.builder();
  const Shape& shape = builder.shape(x);
  require(!is_float(value_element(builder[x]).dtype), "takes integers, not floats");
  if (const auto quant = as_quantization(*this, shape.size())) return relabel(builder, x, *quant);
  Expr steps = scale.with(relabel(builder, x, {})).as(DType::kF32);
  if (zero_point) steps = steps - spread(*zero_point, shape);
  return steps * spread(scale, shape);
}

Element Scaling::element(DType dtype, size_t rank) const {
  const std::optional<Quantization> quant = as_quantization(*this, rank);
  return quant ? Element{dtype, *quant} : Element{};
}

NodeId Scaling::integers(NodeId x, DType dtype) const {
  Builder& builder = scale.builder();
  const Shape& shape = builder.shape(x);
  require(!is_float(dtype), "gives integers, not floats");
  const Element target = element(dtype, shape.size());
  x = builder.convert(x, target);
  if (target.quantized()) {
    // They may keep their scale only as a label.
    return !builder[x].constant && !target.quant.per_channel() ? x : relabel(builder, x, {});
  }
  const Expr steps = (scale.with(x) / spread(scale, shape)).apply(UnaryKind::kRound);
  return (zero_point ? steps + spread(*zero_point, shape) : steps).as(dtype);
}

DynamicallyQuantized::DynamicallyQuantized(Expr x) : scale(x), zero_point(x), integers(x) {
  const Axes all = identity_axes(x.shape().size());
  const Expr lowest =
      x.apply(Reduce{ReduceKind::kMin, all}).reshape({}).apply(BinaryKind::kMin, 0.0);
  const Expr highest =
      x.apply(Reduce{ReduceKind::kMax, all}).reshape({}).apply(BinaryKind::kMax, 0.0);
  scale = dynamic_scale(lowest, highest);
  const Expr zero = (-lowest / scale).apply(UnaryKind::kRound);
  zero_point = zero.as(DType::kU8);
  integers = ((x / scale).apply(UnaryKind::kRound) + zero).as(DType::kU8);
}

}  // namespace ferrule::onnx
