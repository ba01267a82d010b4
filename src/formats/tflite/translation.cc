#include "formats/tflite/translation.h"

#include "base/error.h"
#include "formats/composite_math.h"

namespace ferrule::tflite {

NodeId Translation::weights(size_t index) const {
  TensorType type = builder.type(node(index));
  const bool mislabelled = type.dtype() == DType::kU8 && type.quant().zero_point() == 0 &&
                           is_float(result().dtype) && is_constant(index);
  if (!mislabelled) return node(index);
  type.element.dtype = DType::kI8;
  return builder.constant(constant(index).retyped(type));
}

NodeId activate(Builder& builder, uint8_t activation, NodeId x) {
  const Element& element = builder.type(x).element;
  // Only a clamp can follow the rounding to a quantized type, and give what it would before.
  require(activation <= 3 || is_float(element.dtype), "the fused activation {} needs floats",
          activation);
  switch (activation) {
    case 0: return x;
    case 1: return builder.add(Unary::clamp(0), {x}, element);
    case 2: return builder.add(Unary::clamp(-1, 1), {x}, element);
    case 3: return builder.add(Unary::clamp(0, 6), {x}, element);
    case 4: return builder.add(Unary{UnaryKind::kTanh}, {x}, element);
    case 5:
      return builder.convert(binary(builder, BinaryKind::kLess, x, builder.filled({}, 0)), element);
    default: fail("the fused activation {} is unknown", activation);
  }
}

const Mappings& mappings() {
  static const Mappings kAll = [] {
    Mappings all;
    for (const auto family :
         {arithmetic_mappings, audio_mappings, detection_mappings, image_mappings,
          indexing_mappings, landmark_mappings, logic_mappings, mediapipe_mappings,
          movement_mappings, recurrent_mappings, selection_mappings}) {
      all.merge(family());
    }
    return all;
  }();
  return kAll;
}

bool is_supported(std::string_view op) { return mappings().contains(op); }

Results translate(std::string_view op, const Translation& t) {
  require(!t.outputs.empty(), "has no outputs");
  Results results = mappings().at(op).translate(t);
  require(results.size() == t.outputs.size(), "gives {} outputs, but declares {}", results.size(),
          t.outputs.size());
  for (size_t i = 0; i < results.size(); ++i) {
    const DType dtype = t.builder.type(results[i]).dtype();
    require(dtype == t.outputs[i].dtype, "gives {}, but declares {}", name_of(dtype),
            name_of(t.outputs[i].dtype));
    results[i] = relabel(t.builder, results[i], t.outputs[i].quant);
  }
  results[0] = activate(t.builder, t.options.activation, results[0]);
  return results;
}

}  // namespace ferrule::tflite
