#include "formats/composite_movement.h"
#include "formats/onnx/activations.h"
#include "formats/onnx/einsum.h"
#include "formats/onnx/translation.h"
#include "ops/common.h"
#include "ops/matmul.h"
#include "ops/movement.h"

namespace ferrule::onnx {
namespace {

Results matmul(Translation& t) {
  return {multiply(t.builder, t.value(0), t.value(1), t.value_element(0))};
}

Results gemm_op(Translation& t) {
  const float beta = t.real_attribute("beta", 1);
  const auto bias =
      t.has(2) && beta != 0 ? std::optional(times(t.builder, t.value(2), beta)) : std::nullopt;
  const NodeId a = t.value(0);
  return {t.builder.convert(gemm(t, a, t.value(1), bias), t.value_element(0))};
}

Results fused_gemm(Translation& t) {
  const std::vector<float> alpha = t.reals_attribute("activation_alpha");
  const std::vector<float> beta = t.reals_attribute("activation_beta");
  std::span alphas(alpha);
  std::span betas(beta);
  const Activation activation(t.text_attribute("activation", ""), alphas, betas);
  return {activation({t.builder, gemm_op(t).front()})};
}

Results fused_matmul(Translation& t) {
  const auto operand = [&](size_t index, std::string_view transposed,
                           std::string_view batch_inside) {
    NodeId x = t.value(index);
    if (t.flag(batch_inside)) x = move_axis(t.builder, x, 0, static_cast<int>(t.rank(index)) - 2);
    return t.flag(transposed) && t.rank(index) > 1 ? transpose_matrices(t.builder, x) : x;
  };
  const NodeId a = operand(0, "transA", "transBatchA");
  const NodeId product = multiply(t.builder, a, operand(1, "transB", "transBatchB"), {});
  return {times(t.builder, product, t.real_attribute("alpha", 1))};
}

Results grouped_matmul(Translation& t) {
  Builder& builder = t.builder;
  const Expr groups = t.expr(2);
  NodeId weights = builder.add(Gather{0}, {t.expr(1), groups});
  if (t.flag("transB")) weights = transpose_matrices(builder, weights);
  const NodeId rows = unsqueeze(builder, t.expr(0), Shape{1, 2});
  const Expr product = groups.with(squeeze(builder, builder.add(MatMul{}, {rows, weights}), {2}));
  return {t.has(3) ? product + groups.with(builder.add(Gather{0}, {t.expr(3), groups})) : product};
}

Results einsum_op(Translation& t) {
  std::vector<NodeId> operands{t.expr(0)};
  for (size_t i = 1; i < t.input_count(); ++i) operands.push_back(t.expr(i));
  return {einsum(t.builder, t.text_attribute("equation", ""), operands)};
}

}  // namespace

NodeId gemm(Translation& t, NodeId a, NodeId b, std::optional<NodeId> bias) {
  Builder& builder = t.builder;
  require_rank(builder.type(b), 2, "matrix");
  const bool row = builder.type(a).rank() == 1;
  if (t.flag("transA") && !row) a = transpose_matrices(builder, a);
  if (t.flag("transB")) b = transpose_matrices(builder, b);
  const float alpha = t.real_attribute("alpha", 1);
  const int64_t columns = builder.shape(b)[1];
  if (bias && alpha == 1 && !row && with_rank(builder.shape(*bias), 2) == Shape{1, columns}) {
    return builder.add(MatMul{}, {a, b, builder.reshape(*bias, {columns})});
  }
  const NodeId product = times(builder, multiply(builder, a, b, {}), alpha);
  return bias ? binary(builder, BinaryKind::kAdd, product, *bias) : product;
}

NodeId multiply(Builder& builder, NodeId a, NodeId b, const Element& result) {
  const bool row = builder.type(a).rank() == 1;
  const bool column = builder.type(b).rank() == 1;
  if (row) a = unsqueeze(builder, a, Shape{0});
  if (column) b = unsqueeze(builder, b, Shape{1});
  const NodeId product = builder.add(MatMul{}, {a, b}, result);
  const int last = resolve_axis(-1, builder.type(product).rank());
  Axes added;
  if (row) added.push_back(last - 1);
  if (column) added.push_back(last);
  return squeeze(builder, product, added);
}

Mappings product_mappings() {
  return {
      {"Einsum", {einsum_op, "Multiplies its operands from left to right"}},
      {"Gemm", gemm_op},
      {"GroupedMatMul", {grouped_matmul, "Copies the weights for each selection"}},
      {"MatMul", matmul},
      {"com.microsoft:FusedGemm", fused_gemm},
      {"com.microsoft:FusedMatMul", fused_matmul},
  };
}

}  // namespace ferrule::onnx
