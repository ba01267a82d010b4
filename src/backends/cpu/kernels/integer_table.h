#pragma once

#include "backends/cpu/kernels/depthwise_bytes.h"
#include "backends/cpu/kernels/gemm.h"
#include "backends/cpu/kernels/gemv.h"
#include "backends/cpu/kernels/peak.h"
#include "backends/cpu/kernels/pointwise.h"
#include "backends/cpu/kernels/winograd.h"

HWY_BEFORE_NAMESPACE();
namespace ferrule::cpu::FERRULE_ISA {

/// Fills in the name, and every kernel that multiplies integers, depends on kWeightLimit or looks
/// bytes up. These are all that a variant of an instruction set compiles.
constexpr Kernels with_integer_kernels(Kernels kernels) {
  kernels.isa = HWY_STR(FERRULE_ISA);
  kernels.weight_limit = kWeightLimit;
  kernels.gemm_i8 = gemm_kernel<ByteMath>();
  kernels.gemv_i8 = {gemv_i8, kGemvPanel, 1};
  kernels.gemm_i32 = gemm_kernel<SumMath>();
  kernels.gemv_i32 = {gemv_i32, kGemvPanel, 1};
  kernels.winograd_i8 = winograd_kernels<IntegerDomain>();
  kernels.depthwise_i8 = depthwise_i8;
  kernels.lookup = lookup;
  kernels.peak_i8 = peak_i8;
  return kernels;
}

}  // namespace ferrule::cpu::FERRULE_ISA
HWY_AFTER_NAMESPACE();
