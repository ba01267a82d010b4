#pragma once

#include <deque>
#include <string>

#include "formats/onnx/proto.h"

namespace ferrule::onnx {

/// Replaces each call of one of the model's own functions by that function's nodes, named
/// "call/node". `names` receives the new names, to which the model then refers.
void inline_functions(ModelProto& model, std::deque<std::string>& names);

}  // namespace ferrule::onnx
