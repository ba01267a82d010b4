#include <algorithm>

#include "base/error.h"
#include "formats/composite_math.h"
#include "formats/onnx/translation.h"
#include "ops/movement.h"

// Operators whose results are known at load.

namespace ferrule::onnx {
namespace {

Tensor constant_value(Translation& t) {
  if (t.has_attribute("value_int"))
    return Tensor::from_integers({}, Shape{t.int_attribute("value_int")});
  if (t.has_attribute("value_ints")) {
    const std::vector<int64_t> values = t.ints_attribute("value_ints");
    return Tensor::from_integers({std::ssize(values)}, values);
  }
  if (t.has_attribute("value_float")) {
    return Tensor::from_reals({}, std::vector<double>{t.real_attribute("value_float")});
  }
  if (t.has_attribute("value_floats")) {
    const std::vector<float> values = t.reals_attribute("value_floats");
    return Tensor::from_reals({{}, {std::ssize(values)}},
                              std::vector<double>(values.begin(), values.end()));
  }
  t.ignore({"value"});
  t.require_all_read();  // So that a sparse or string value is refused by its name.
  return t.tensor_attribute("value");
}

NodeId widened(Builder& builder, const Tensor& tensor) {
  return builder.convert(builder.constant(tensor), computed_as(tensor.type().element));
}

Results constant(Translation& t) { return {widened(t.builder, constant_value(t))}; }

Results constant_of_shape(Translation& t) {
  const Tensor value =
      t.has_attribute("value") ? t.tensor_attribute("value") : Tensor(TensorType{});
  const NodeId scalar = t.builder.reshape(widened(t.builder, value), {});
  return {t.builder.add(Broadcast{t.integers(0)}, {scalar})};
}

Results shape(Translation& t) {
  const int64_t rank = std::ssize(t.shape(0));
  const Range range =
      Range::clipped(t.int_attribute("start", 0), t.int_attribute("end", rank), 1, rank);
  const auto extents = std::span(t.shape(0)).subspan(range.start, range.count);
  return {t.builder.constant(Tensor::from_integers({range.count}, extents))};
}

Results size(Translation& t) {
  return {t.builder.constant(Tensor::from_integers({}, Shape{element_count(t.shape(0))}))};
}

Results range(Translation& t) {
  return {sequence(t.builder, t.value_element(0).dtype, t.real(0), t.real(1), t.real(2))};
}

/// The constant inputs, broadcast against each other.
std::vector<Tensor> broadcast_constants(Translation& t, size_t count) {
  Broadcast op;
  for (size_t i = 0; i < count; ++i) op.shape = broadcast(op.shape, t.constant(i).shape());
  std::vector<Tensor> tensors;
  for (size_t i = 0; i < count; ++i) {
    const Operands spread(t.builder, {t.builder.add(op, {t.node(i)}, t.value_element(i))});
    tensors.push_back(spread.constant(0));
  }
  return tensors;
}

// PyTorch exports `expand` with Equal and Where, to replace the -1 in a shape.

Results equal(Translation& t) {
  const std::vector<Tensor> inputs = broadcast_constants(t, 2);
  const Tensor result({{DType::kBool}, inputs[0].shape()});
  const auto compare = [&](const auto& a, const auto& b) {
    std::ranges::transform(a, b, result.values<uint8_t>().begin(), std::equal_to{});
  };
  if (is_float(inputs[0].dtype())) {
    compare(inputs[0].reals(), inputs[1].reals());
  } else {
    compare(inputs[0].integers(), inputs[1].integers());
  }
  return {t.builder.constant(result)};
}

Results where(Translation& t) {
  const std::vector<Tensor> inputs = broadcast_constants(t, 3);
  require(inputs[1].type() == inputs[2].type(), "chooses between {} and {}",
          name_of(inputs[1].dtype()), name_of(inputs[2].dtype()));
  const Tensor result(inputs[1].type());
  const int64_t width = size_of(result.dtype());
  int64_t offset = 0;
  for (const int64_t condition : inputs[0].integers()) {
    std::copy_n(inputs[condition != 0 ? 1 : 2].data() + offset, width, result.data() + offset);
    offset += width;
  }
  return {t.builder.constant(result)};
}

}  // namespace

Mappings constant_mappings() {
  return {
      {"Constant", constant}, {"ConstantOfShape", constant_of_shape},
      {"Equal", equal},       {"Range", range},
      {"Shape", shape},       {"Size", size},
      {"Where", where},
  };
}

}  // namespace ferrule::onnx
