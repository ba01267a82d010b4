#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>

#include "base/error.h"
#include "formats/block.h"

namespace ferrule {

/// The type that a value is taken to have.
struct Assumption {
  TensorType type;
  /// Whether its shape is made up. A layer that merely does not fit such a shape is not refused.
  bool guessed = false;
};

/// What `error` says, less any opening words that name `layer`.
std::string cause_within(const Layer& layer, const Error& error);

/// Tries to translate each layer of `block`, and gives the reason for each that fails, by its
/// index. It goes on past those, and past layers that depend on data, with the types that
/// `declared` gives for a layer's output. So one pass finds them all.
std::map<LayerId, std::string> survey(
    const Block& block, std::span<const Assumption> parameters,
    const std::function<Assumption(LayerId layer, size_t output)>& declared);

}  // namespace ferrule
