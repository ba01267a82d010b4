#include "formats/tflite/translation.h"

#include "base/error.h"
#include "formats/composite_math.h"

namespace ferrule::tflite {
namespace {

Unary fused_activation(uint8_t code) {
  switch (code) {
    case 1: return Unary::clamp(0);
    case 2: return Unary::clamp(-1, 1);
    case 3: return Unary::clamp(0, 6);
    default: fail("the fused activation {} is not supported", code);
  }
}

}  // namespace

const Mappings& mappings() {
  static const Mappings kAll = [] {
    Mappings all = arithmetic_mappings();
    all.merge(image_mappings());
    all.merge(movement_mappings());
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
  if (t.options.activation != 0) {
    results[0] = t.compute(fused_activation(t.options.activation), {results[0]});
  }
  return results;
}

}  // namespace ferrule::tflite
