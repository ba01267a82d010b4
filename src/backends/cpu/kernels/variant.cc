// Compiled for each instruction set that differs from another only in its integer kernels.

#include "backends/cpu/kernels/integer_table.h"

namespace ferrule::cpu::FERRULE_ISA {

Kernels vary(const Kernels& parent) { return with_integer_kernels(parent); }

}  // namespace ferrule::cpu::FERRULE_ISA
