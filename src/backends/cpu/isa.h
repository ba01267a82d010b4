#pragma once

#include <vector>

#include "backends/cpu/kernels.h"

namespace ferrule::cpu {

/// The kernels of each instruction set that this CPU can run, slowest first.
std::vector<const Kernels*> available_kernels();

/// The fastest of them, or those that the environment variable FERRULE_ISA names. Throws if this
/// CPU cannot run those.
const Kernels& select_kernels();

}  // namespace ferrule::cpu
