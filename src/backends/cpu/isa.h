#pragma once

#include <string_view>
#include <vector>

#include "backends/cpu/kernels.h"

namespace ferrule::cpu {

/// The kernels of each instruction set that this CPU can run, slowest first.
std::vector<const Kernels*> available_kernels();

/// The fastest of them that is not above the set named `cap`, which this CPU need not have. Throws
/// if this build has no such set.
const Kernels& kernels_up_to(std::string_view cap);

/// The fastest of them, capped by the environment variable FERRULE_ISA if that is set.
const Kernels& select_kernels();

}  // namespace ferrule::cpu
