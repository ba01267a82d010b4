#pragma once

#include <memory>

#include "backends/cpu/isa.h"
#include "runtime/backend.h"

namespace ferrule {

/// Runs a graph on Ferrule's own SIMD kernels, and what they do not cover on the reference ones.
std::unique_ptr<Backend> make_cpu_backend(const cpu::Kernels& kernels = cpu::select_kernels());

}  // namespace ferrule
