#pragma once

#include <memory>
#include <span>

#include "formats/model.h"
#include "plugins/tflite/abi.h"

namespace ferrule::delegate {

/// A node of the host's. The pointers last until it replaces any.
struct Operator {
  const host::Node* node = nullptr;
  const host::Registration* registration = nullptr;
};

/// "CONV_2D", or "CUSTOM:" and the custom code.
std::string name_of(const Operator& op);

/// Writes `operators` as a TFLite model and reads that. Its constants stay in the host's memory,
/// which outlives the delegate's kernels.
std::shared_ptr<const Model> model_of(const host::Context& context,
                                      std::span<const Operator> operators,
                                      std::span<const int> inputs, std::span<const int> outputs);

}  // namespace ferrule::delegate
