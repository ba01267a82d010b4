#pragma once

#include "formats/onnx/proto.h"

namespace ferrule::onnx {

/// Packed integers load as bytes, so a QuantizeLinear could not tell its range from its zero point.
/// This gives it the type as an attribute, and refuses operators that could pass such a constant
/// on.
void declare_packed_types(ModelProto& model);

}  // namespace ferrule::onnx
