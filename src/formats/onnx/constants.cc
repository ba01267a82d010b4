#include "formats/onnx/translation.h"
#include "ops/movement.h"

// Operators whose results depend on shapes and attributes alone.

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
  if (t.has_attribute("sparse_value")) return t.tensor_attribute("sparse_value");
  t.ignore({"value"});
  t.require_all_read();  // So that a string value is refused by its name.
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
  t.ignore({"stash_type"});
  return {sequence(t.builder, t.value_element(0).dtype, t.real(0), t.real(1), t.real(2))};
}

}  // namespace

Mappings constant_mappings() {
  return {
      {"Constant", constant}, {"ConstantOfShape", constant_of_shape},
      {"Range", range},       {"Shape", shape},
      {"Size", size},
  };
}

}  // namespace ferrule::onnx
