#pragma once

#include <memory>

#include "runtime/backend.h"

namespace ferrule {

/// Evaluates the graph as it was imported, node by node and with no passes: the oracle for every
/// other backend.
std::unique_ptr<Backend> make_reference_backend();

}  // namespace ferrule
