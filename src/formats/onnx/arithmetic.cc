#include <limits>

#include "formats/onnx/translation.h"

// Pointwise arithmetic, logic and casts.

namespace ferrule::onnx {
namespace {

using enum BinaryKind;
using enum UnaryKind;

Results binary_of(Translation& t, BinaryKind kind) {
  const Element element = is_comparison(kind) ? Element{DType::kBool} : t.value_element(0);
  return {t.builder.add(Binary{kind}, {t.value(0), t.value(1)}, element)};
}

template <BinaryKind Kind>
Results binary_op(Translation& t) {
  return binary_of(t, Kind);
}

Results mod(Translation& t) { return binary_of(t, t.flag("fmod") ? kRemainder : kFloorMod); }

Results bit_shift(Translation& t) {
  require(t.has_attribute("direction"), "the attribute 'direction' is missing");
  return binary_of(t,
                   t.choice("direction", {"LEFT", "RIGHT"}) == "LEFT" ? kShiftLeft : kShiftRight);
}

template <BinaryKind Kind>
Results variadic_op(Translation& t) {
  NodeId result = t.value(0);
  for (size_t i = 1; i < t.input_count(); ++i) result = binary(t.builder, Kind, result, t.value(i));
  return {result};
}

Results mean(Translation& t) {
  const NodeId sum = variadic_op<kAdd>(t).front();
  return {times(t.builder, sum, 1 / static_cast<double>(t.input_count()))};
}

Results reciprocal(Translation& t) {
  return {binary(t.builder, kDiv, t.builder.filled({}, 1), t.value(0))};
}

Results not_op(Translation& t) { return {logical_not(t.builder, t.value(0))}; }

Results bitwise_not(Translation& t) {
  const NodeId ones = t.builder.constant(Tensor::from_integers({}, Shape{-1}));
  return {binary(t.builder, kXor, t.value(0), ones)};
}

Results is_nan(Translation& t) { return {binary(t.builder, kNotEqual, t.value(0), t.value(0))}; }

Results is_inf(Translation& t) {
  const auto equals = [&](std::string_view flag, double infinity) {
    return t.expr(0).apply(
        kEqual, t.flag(flag, true) ? infinity : std::numeric_limits<double>::quiet_NaN());
  };
  const Expr positive = equals("detect_positive", Unary::kInfinity);
  return {positive.apply(kOr, equals("detect_negative", -Unary::kInfinity))};
}

Results where(Translation& t) {
  const Expr condition = t.expr(0);
  const Expr if_true = t.expr(1);
  return {condition.select(if_true, t.expr(2))};
}

/// Rounds a float32 to its upper half, with ties to even.
NodeId round_to_bfloat16(Expr x) {
  const Expr bits = x.apply(Bitcast{{{DType::kU32}, x.shape()}});
  const Expr odd = bits.apply(kShiftRight, 16.0).apply(kAnd, 1.0);
  const Expr rounded = (bits + odd + double{0x7fff}).apply(kAnd, double{0xffff0000});
  return x.apply(kEqual, x).select(rounded.apply(Bitcast{{{}, x.shape()}}), x);
}

Results cast(Translation& t) {
  t.ignore({"saturate", "round_mode"});  // Both are for 8-bit floats.
  if (t.has(1)) return {t.builder.convert(t.value(0), t.value_element(1))};
  Expr x = t.expr(0);
  if (t.int_attribute("from", 0) == kFloat16) x = x.as(DType::kF16).as(DType::kF32);
  const int64_t type = t.int_attribute("to");
  return {type == kBfloat16 ? round_to_bfloat16(x.as(DType::kF32))
                            : x.as(computed_element(type).dtype)};
}

/// The first input, but as the float64 that it was if it has just been narrowed.
Expr unrounded(Translation& t) {
  const Node& node = t.builder[t.node(0)];
  const bool narrowed = node.op.as<Convert>() && node.type.dtype() == DType::kF32 &&
                        t.builder.type(node.inputs[0]).dtype() == DType::kF64;
  return narrowed ? Expr(t.builder, node.inputs[0]) : t.expr(0);
}

Results bit_cast(Translation& t) {
  const DType target = dtype_of(t.int_attribute("to"));
  Expr x = size_of(target) == 8 ? unrounded(t) : t.expr(0);
  // A float16 is held as float32, which loses nothing.
  if (is_float(t.value_element(0).dtype) && size_of(target) == 2) x = x.as(DType::kF16);
  return {x.apply(Bitcast{{{target}, x.shape()}})};
}

/// Near -1, rounding the input would change the result without bound.
Results log1p(Translation& t) { return {unrounded(t).apply(kLog1p)}; }

/// Whether `sum` adds up exp(x - max(x)) over the axes of that maximum.
bool sums_softmax_terms(const Builder& builder, const Node& sum) {
  const auto* total = sum.op.as<Reduce>();
  if (!total || total->kind != ReduceKind::kSum) return false;
  const Node& terms = builder[sum.inputs[0]];
  if (!terms.op.as<Unary>() || terms.op.as<Unary>()->kind != kExp) return false;
  const Node& shifted = builder[terms.inputs[0]];
  if (!shifted.op.as<Binary>() || shifted.op.as<Binary>()->kind != kSub) return false;
  const Node& shift = builder[shifted.inputs[1]];
  const auto* largest = shift.op.as<Reduce>();
  return largest && largest->kind == ReduceKind::kMax && largest->axes == total->axes &&
         shift.inputs[0] == shifted.inputs[0];
}

/// A LogSoftmax that is spelled out gets the operator's accuracy.
Results log(Translation& t) {
  const Node& sum = t.builder[t.node(0)];
  if (!sums_softmax_terms(t.builder, sum)) return unary_op<kLog>(t);
  return {log_of_softmax_sum(t.builder, sum.inputs[0], sum.op.as<Reduce>()->axes)};
}

}  // namespace

Mappings arithmetic_mappings() {
  constexpr std::string_view kDivision = "An integer divided by zero gives zero";
  return {
      {"Abs", unary_op<kAbs>},
      {"Acos", unary_op<kAcos>},
      {"Acosh", unary_op<kAcosh>},
      {"Add", binary_op<kAdd>},
      {"And", binary_op<kAnd>},
      {"Asin", unary_op<kAsin>},
      {"Asinh", unary_op<kAsinh>},
      {"Atan", unary_op<kAtan>},
      {"Atanh", unary_op<kAtanh>},
      {"BitCast", {bit_cast, "From float64, only of a model's input"}},
      {"BitShift", bit_shift},
      {"BitwiseAnd", binary_op<kAnd>},
      {"BitwiseNot", bitwise_not},
      {"BitwiseOr", binary_op<kOr>},
      {"BitwiseXor", binary_op<kXor>},
      {"Cast",
       {cast,
        "Floats saturate to integers. Rounds to float16 only where another `Cast` or an output "
        "follows"}},
      {"CastLike", {cast, "Does not round to a narrower float, except at the model's outputs"}},
      {"Ceil", unary_op<kCeil>},
      {"Cos", unary_op<kCos>},
      {"Cosh", unary_op<kCosh>},
      {"Div", {binary_op<kDiv>, kDivision}},
      {"Equal", binary_op<kEqual>},
      {"Erf", unary_op<kErf>},
      {"Exp", unary_op<kExp>},
      {"Expm1", unary_op<kExpm1>},
      {"Floor", unary_op<kFloor>},
      {"Greater", binary_op<kGreater>},
      {"GreaterOrEqual", binary_op<kGreaterEqual>},
      {"IsInf", is_inf},
      {"IsNaN", is_nan},
      {"Less", binary_op<kLess>},
      {"LessOrEqual", binary_op<kLessEqual>},
      {"Log", log},
      {"Log1p", log1p},
      {"Max", variadic_op<kMax>},
      {"Mean", mean},
      {"Min", variadic_op<kMin>},
      {"Mod", {mod, kDivision}},
      {"Mul", binary_op<kMul>},
      {"Neg", unary_op<kNeg>},
      {"Not", not_op},
      {"Or", binary_op<kOr>},
      {"PRelu", binary_op<kPrelu>},
      {"Pow", binary_op<kPow>},
      {"Reciprocal", reciprocal},
      {"Round", unary_op<kRound>},
      {"Sign", unary_op<kSign>},
      {"Sin", unary_op<kSin>},
      {"Sinh", unary_op<kSinh>},
      {"Sqrt", unary_op<kSqrt>},
      {"Sub", binary_op<kSub>},
      {"Sum", variadic_op<kAdd>},
      {"Tan", unary_op<kTan>},
      {"Where", where},
      {"Xor", binary_op<kXor>},
  };
}

}  // namespace ferrule::onnx
