#pragma once

#include "formats/onnx/proto.h"

namespace ferrule::onnx {

/// The graph holds float16 as float32 and packed integers as bytes. This tells the two operators to
/// which that matters what they read: a QuantizeLinear, through "output_dtype", the type of its
/// zero point, and a Cast, through "from", that another made its input float16. It refuses
/// operators that could pass packed integers on unseen.
void declare_narrow_types(ModelProto& model);

}  // namespace ferrule::onnx
