// The float GEMM of the fp16 option, compiled once, for Arm's half-precision extension.
//
// Inputs and weights are rounded to float16, and multiplied eight at a time. Only short runs of the
// depth are summed in float16: each run's sums are widened, and added up as floats.

#include "backends/cpu/kernels/gemm.h"

HWY_BEFORE_NAMESPACE();
namespace ferrule::cpu::FERRULE_ISA {
namespace {

constexpr int kPanel = 32;   // Wide, since the input is rounded again for each panel.
constexpr int kOutputs = 8;  // In the registers at once.
constexpr int kVectors = 3;  // Likewise. A vector of float16 has the pixels of two of floats.
constexpr int64_t kTile = 2 * kVectors * kLanes;
constexpr int kStepBytes = kPanel * HalfLanes::kBytes;
constexpr int64_t kRun = 64;

struct Halves {
  float16x8_t raw;
};

/// Where the steps of a run lie once they are rounded.
constexpr struct RunOffsets {
  int64_t at[kRun] = {};

  constexpr RunOffsets() {
    for (int64_t k = 0; k < kRun; ++k) at[k] = k * kVectors * kVectorBytes;
  }
} kRunOffsets;

/// The sums of a panel over a tile.
using Totals = F32[kPanel][2 * kVectors];

/// Adds the products of `steps` of `rounded` to `kOutputs` totals, or with `first` sets them.
template <int kUsed>
HWY_INLINE void add_run(F32 (*totals)[2 * kVectors], const Halves (*rounded)[kVectors],
                        const std::byte* weights, int64_t steps, bool first) {
  const std::byte* inputs[kUsed];
  Halves sums[kUsed][kOutputs] = {};
  unrolled<kUsed>([&](auto v) FERRULE_INLINED {
    inputs[v] = reinterpret_cast<const std::byte*>(&rounded[0][v]);
  });
  add_depth_by_lane<HalfLanes, kStepBytes>(sums, inputs, weights, kRunOffsets.at, steps);

  unrolled<kOutputs>([&](auto o) FERRULE_INLINED {
    F32 wide[2 * kUsed];
    unrolled<kUsed>([&](auto v) FERRULE_INLINED {
      wide[2 * v] = F32(vcvt_f32_f16(vget_low_f16(sums[v][o].raw)));
      wide[2 * v + 1] = F32(vcvt_high_f32_f16(sums[v][o].raw));
    });
    if (!first) unrolled<2 * kUsed>([&](auto v) FERRULE_INLINED { wide[v] += totals[o][v]; });
    unrolled<2 * kUsed>([&](auto v) FERRULE_INLINED { totals[o][v] = wide[v]; });
    unrolled<2 * (kVectors - kUsed)>(
        [&](auto v) FERRULE_INLINED { totals[o][2 * kUsed + v] = hn::Zero(kF32); });
  });
}

/// Sums the first `outputs` of a panel over `kUsed` vectors of float16, whose halves are `inputs`.
template <int kUsed>
HWY_NOINLINE void sum_tile(const GemmArgs& args, const std::byte* const* inputs,
                           const std::byte* weights, int64_t outputs, Totals& totals) {
  Halves rounded[kRun][kVectors];
  for (int64_t first = 0; first < args.depth; first += kRun, weights += kRun * kStepBytes) {
    const int64_t steps = least(kRun, args.depth - first);
    for (int64_t k = 0; k < steps; ++k) {
      const int64_t at = args.offsets[first + k];
      F32 x[2 * kUsed];
      unrolled<2 * kUsed>([&](auto v) FERRULE_INLINED { x[v] = load(kF32, inputs[v] + at); });
      unrolled<kUsed>([&](auto v) FERRULE_INLINED {
        rounded[k][v].raw = vcvt_high_f16_f32(vcvt_f16_f32(x[2 * v].raw), x[2 * v + 1].raw);
      });
    }
    for (int64_t o = 0; o < outputs; o += kOutputs)
      add_run<kUsed>(totals + o, rounded, weights + o * HalfLanes::kBytes, steps, first == 0);
  }
}

void half_gemm(const GemmArgs& shared) {
  const GemmArgs args = shared;
  for (int64_t plane = 0; plane < args.planes; plane += kPanel) {
    const int64_t outputs = least(kPanel, args.planes - plane);
    const std::byte* weights = args.weights + plane * args.depth * HalfLanes::kBytes;
    PixelCursor cursor{args.input, args.row_left};
    for (int64_t first = 0; first < args.pixels; first += kTile) {
      const int64_t pixels = least(kTile, args.pixels - first);
      const std::byte* inputs[2 * kVectors];
      for (int v = 0; v < 2 * kVectors; ++v)
        inputs[v] = v * kLanes < pixels ? cursor.take(args) : inputs[0];

      Totals totals;
      const auto sum = pixels > 4 * kLanes   ? sum_tile<3>
                       : pixels > 2 * kLanes ? sum_tile<2>
                                             : sum_tile<1>;
      sum(args, inputs, weights, outputs, totals);
      for (int64_t o = 0; o < outputs; ++o) {
        const F32 bias = splat(args.finish.bias[plane + o]);
        finish_floats(
            totals[o], [&](int /*vector*/) HWY_ATTR { return bias; }, args.finish);
        std::byte* line = args.output.data + (plane + o) * args.output.stride + first * kWord;
        for_each_vector(pixels, [&](int64_t pixel, int64_t lanes) HWY_ATTR {
          store(totals[o][pixel / kLanes], kF32, line + pixel * kWord, lanes);
        });
      }
    }
  }
}

}  // namespace

extern constinit const GemmKernel kGemm{
    .run = half_gemm, .panel = kPanel, .tile = kTile, .order = WordOrder::kHalves};

}  // namespace ferrule::cpu::FERRULE_ISA
HWY_AFTER_NAMESPACE();
