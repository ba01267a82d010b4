// Compiled for each instruction set that has all its kernels to itself.

#include "backends/cpu/kernels/convert.h"
#include "backends/cpu/kernels/copy.h"
#include "backends/cpu/kernels/depthwise_floats.h"
#include "backends/cpu/kernels/digits.h"
#include "backends/cpu/kernels/gemm.h"
#include "backends/cpu/kernels/gemv.h"
#include "backends/cpu/kernels/integer_table.h"
#include "backends/cpu/kernels/pack.h"
#include "backends/cpu/kernels/peak.h"
#include "backends/cpu/kernels/pointwise.h"
#include "backends/cpu/kernels/reduce.h"
#include "backends/cpu/kernels/resize.h"
#include "backends/cpu/kernels/window.h"
#include "backends/cpu/kernels/winograd.h"

namespace ferrule::cpu::FERRULE_ISA {

extern constinit const Kernels kKernels = with_integer_kernels({
    .lanes = kLanes,
    .pack = pack,
    .pack_runs = pack_runs<1>,
    .pack_pairings = pack_runs<kPairings>,
    .gemm_f32 = gemm_kernel<FloatMath>(),
    .gemv_f32 = {gemv_f32, kGemvPanel, 1},
    .winograd_f32 = winograd_kernels<FloatDomain>(),
    .join_digits = join_digits,
    .depthwise_f32 = depthwise_f32,
    .max_pool_f32 = max_pool<float>,
    .max_pool_i8 = max_pool<Byte>,
    .resize_nearest = resize_nearest,
    .resize_linear_f32 = resize_linear_f32,
    .resize_linear_i8 = resize_linear_i8,
    .softmax = softmax,
    .reduce_sum = reduce<Sum>,
    .reduce_max = reduce<Largest>,
    .reduce_min = reduce<Smallest>,
    .normalize = normalize<true>,
    .normalize_rms = normalize<false>,
    .arg_max = arg_best<Largest>,
    .arg_min = arg_best<Smallest>,
    .copy = copy,
    .select = select,
    .unary_f32 = find_unary,
    .binary_f32 = find_binary,
    .fast_sigmoid = fast_sigmoid,
    .fast_silu = fast_silu,
    .sum_i8 = sum_i8,
    .product_i8 = product_i8,
    .sum_i16 = sum_i16,
    .product_i16 = product_i16,
    .min_i8 = min_i8,
    .max_i8 = max_i8,
    .flip_sign = flip_sign,
    .quantize = find_conversion<Quantize>,
    .truncate = find_conversion<Truncate>,
    .dequantize = find_conversion<Dequantize>,
    .high_digit = digit<8>,
    .low_digit = digit<0>,
    .to_half = to_half,
    .from_half = from_half,
    .peak_f32 = peak_f32,
});

}  // namespace ferrule::cpu::FERRULE_ISA
