#include <algorithm>

#include "base/arithmetic.h"
#include "formats/composite_indexing.h"
#include "formats/composite_movement.h"
#include "formats/onnx/scaling.h"
#include "formats/onnx/spatial.h"

// Products of plain integers, as dynamic quantization writes them, and weights of a few bits.

namespace ferrule::onnx {
namespace {

/// The bytes `x` less a zero point, of which there may be one for each index along `axis`.
NodeId centred(Expr x, std::optional<Expr> zero_point, int64_t axis) {
  Builder& builder = x.builder();
  require(is_byte(builder.type(x).dtype()), "takes 8-bit integers, not {}",
          name_of(builder.type(x).dtype()));
  if (!zero_point) return x;
  const std::optional<Tensor>& known = builder[*zero_point].constant;
  if (known && std::ranges::count(known->integers(), 0) == known->type().count()) return x;
  Shape shape = zero_point->shape();
  if (element_count(shape) == 1) shape.clear();
  if (shape.size() == 1) shape.resize(x.shape().size() - resolve_axis(axis, x.shape().size()), 1);
  require(broadcast(shape, x.shape()) == x.shape(), "zero points of {} do not fit {}",
          to_string(shape), to_string(x.shape()));
  return builder.add(Binary{BinaryKind::kSub}, {x, zero_point->reshape(shape)},
                     Element{DType::kI16});
}

/// The same for a convolution's filter. A constant one keeps its bytes, and has the zero points as
/// its quantization.
NodeId centred_filter(Expr filter, std::optional<Expr> zero_point) {
  Builder& builder = filter.builder();
  const Element& bytes = builder.type(filter).element;
  const Tensor zeros = zero_point ? builder[*zero_point].constant.value_or(Tensor{}) : Tensor{};
  if (!zeros || !builder[filter].constant || filter.shape().size() != 4 || !is_byte(bytes.dtype) ||
      bytes.quantized() || zeros.type().element != bytes ||
      (zeros.type().count() != 1 && zeros.shape() != Shape{filter.shape()[0]})) {
    return centred(filter, zero_point, 0);
  }
  const std::vector<float> ones(zeros.type().count(), 1);
  return builder.add(Reinterpret{make_quantization(ones, zeros.integers(), 0)}, {filter});
}

Results dynamic_quantize(Translation& t) {
  const DynamicallyQuantized x(t.expr(0));
  return {x.integers, x.scale, x.zero_point};
}

Results conv_integer(Translation& t) {
  const NodeId x = centred(t.expr(0), t.optional_expr(2), 1);
  const NodeId weights = centred_filter(t.expr(1), t.optional_expr(3));
  return {convolve(t, x, weights, {}, {DType::kI32})};
}

Results matmul_integer(Translation& t) {
  return {integer_product(t, t.expr(0), t.optional_expr(2), 3)};
}

Results matmul_integer_to_float(Translation& t) {
  const Expr sums = integer_product(t, t.expr(0), t.optional_expr(4), 5).as(DType::kF32);
  return {t.plus_optional(sums * (t.expr(2) * t.expr(3)), 6)};
}

Results dynamic_quantize_matmul(Translation& t) {
  const DynamicallyQuantized a(t.expr(0));
  const Expr sums = integer_product(t, a.integers, a.zero_point, 3).as(DType::kF32);
  return {t.plus_optional(sums * (a.scale * t.expr(2)), 4)};
}

/// The first `count` numbers of `bits` in each of `rows` of bytes, where the low bits come first.
Expr unpack(Expr bytes, int64_t bits, int64_t rows, int64_t count) {
  Builder& builder = bytes.builder();
  const Expr shifts = bytes.with(positions(builder, 8 / bits, 0, 1)) * static_cast<double>(bits);
  const Expr column = bytes.with(reshape_open(builder, bytes, {rows, -1, 1}));
  const Expr numbers = column.apply(BinaryKind::kShiftRight, shifts)
                           .apply(BinaryKind::kAnd, static_cast<double>((1 << bits) - 1));
  return bytes.with(narrow(builder, flatten(builder, numbers, 1), 1, 0, count));
}

Results matmul_n_bits(Translation& t) {
  t.ignore({"accuracy_level"});  // It allows less precision than float32.
  t.require_default("weight_prepacked", 0);
  const int64_t bits = t.int_attribute("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) refuse("a width of {} bits", bits);
  if (t.has(4)) refuse("a list of groups");
  const int64_t depth = t.int_attribute("K");
  const int64_t columns = t.int_attribute("N");
  const int64_t block = t.int_attribute("block_size");
  require(element_count(Shape{depth, columns}) > 0 && element_count(Shape{block}) > 0,
          "the weights or their blocks are empty");
  const Shape blocks{columns, ceil_div(depth, block)};

  Scaling scaling{t.expr(2).reshape(blocks), t.expr(2).like(1 << (bits - 1)), 1, block};
  if (t.has(3))
    scaling.zero_point = t.value_element(3).real() ? t.expr(3).reshape(blocks)
                                                   : unpack(t.expr(3), bits, columns, blocks[1]);
  const NodeId weights =
      transpose_matrices(t.builder, scaling.numbers(unpack(t.expr(1), bits, columns, depth)));
  return {t.plus_optional({t.builder, multiply(t.builder, t.value(0), weights, {})}, 5)};
}

}  // namespace

Expr integer_product(Translation& t, Expr a, std::optional<Expr> a_zero_point,
                     size_t b_zero_point) {
  const NodeId rows = centred(a, a_zero_point, -2);
  return a.with(multiply(t.builder, rows, centred(t.expr(1), t.optional_expr(b_zero_point), -1),
                         {DType::kI32}));
}

Mappings integer_mappings() {
  return {
      {"ConvInteger", {conv_integer, kSpatialAxes}},
      {"DynamicQuantizeLinear", dynamic_quantize},
      {"MatMulInteger", matmul_integer},
      {"com.microsoft:DynamicQuantizeMatMul", dynamic_quantize_matmul},
      {"com.microsoft:MatMulIntegerToFloat", matmul_integer_to_float},
      {"com.microsoft:MatMulNBits",
       {matmul_n_bits, "2, 4 or 8 bits, widened to float32 at load. No `g_idx`"}},
  };
}

}  // namespace ferrule::onnx
