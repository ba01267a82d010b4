#pragma once

#include "backends/cpu/kernels/finish.h"
#include "backends/cpu/kernels/matched_products.h"
#include "base/memory.h"

HWY_BEFORE_NAMESPACE();
namespace ferrule::cpu::FERRULE_ISA {

/// Where a tile is in the output of its GEMM.
struct TilePlace {
  int64_t plane;
  int64_t pixel;
  int64_t last_lanes;  ///< That its last vector has, or more.

  HWY_INLINE Rows in(Rows planes) const {
    return {planes.data + plane * planes.stride + pixel * kWord, planes.stride};
  }
};

/// The arithmetic of a float GEMM.
struct FloatMath : FloatProducts {
  using Products = FloatProducts;
  static constexpr int kChannels = 1;  ///< In a plane.
  static constexpr int64_t kTile = kVectors * kLanes;

  static HWY_INLINE Sum start(const Finish& /*finish*/, int64_t /*channel*/) { return zero(); }
  /// Gives the words of the tile, [plane][vector]. A residual comes between the bias and the clamp.
  template <int kVectors, int kOutputs>
  static HWY_INLINE void output(const Sum (&sums)[kVectors][kOutputs], const GemmArgs& args,
                                const TilePlace& place, I32* words) {
    F32 all[kOutputs * kVectors];
    FERRULE_UNROLL
    for (int i = 0; i < kOutputs * kVectors; ++i)
      all[i] =
          sums[i % kVectors][i / kVectors] + splat(args.finish.bias[place.plane + i / kVectors]);
    if (args.adds_upcoming) {
      const Rows residual = place.in(args.upcoming);
      FERRULE_UNROLL
      for (int i = 0; i < kOutputs * kVectors; ++i) {
        const int64_t row = least(i / kVectors, args.planes - place.plane - 1);
        all[i] =
            all[i] + load(kF32, residual.data + row * residual.stride + i % kVectors * kVectorBytes,
                          i % kVectors + 1 < kVectors ? kLanes : place.last_lanes);
      }
    }
    clamp_floats(all, args.finish);
    FERRULE_UNROLL
    for (int i = 0; i < kOutputs * kVectors; ++i) words[i] = hn::BitCast(kI32, all[i]);
  }
};

/// The arithmetic of an 8-bit GEMM.
struct ByteMath : ByteProducts {
  using Products = ByteProducts;
  static constexpr int kChannels = 4;
  static constexpr int64_t kTile = kVectors * kLanes;

  static HWY_INLINE Sum start(const Finish& finish, int64_t channel) {
    return hn::Set(kI32, finish.initial[channel]);
  }
  template <int kVectors, int kOutputs>
  static HWY_INLINE void output(const Sum (&sums)[kVectors][kOutputs], const GemmArgs& args,
                                const TilePlace& place, I32* words) {
    const Finish& finish = args.finish;
    const int64_t channel = place.plane * kChannels;
    FERRULE_UNROLL
    for (int i = 0; i < kOutputs / kChannels * kVectors; ++i) {
      I32 steps[kChannels];
      FERRULE_UNROLL
      for (int c = 0; c < kChannels; ++c) {
        const int o = i / kVectors * kChannels + c;
        steps[c] = requantize(sums[i % kVectors][o], splat(finish.scale[channel + o]),
                              splat(finish.bias[channel + o]));
      }
      const Bytes bytes = finish_bytes(steps[0], steps[1], steps[2], steps[3], finish);
      words[i] = hn::BitCast(kI32, transpose_bytes(bytes));
    }
  }
};

/// The same sums, left as they are.
struct SumMath : ByteMath {
  static constexpr int kChannels = 1;

  template <int kVectors, int kOutputs>
  static HWY_INLINE void output(const Sum (&sums)[kVectors][kOutputs], const GemmArgs& /*args*/,
                                const TilePlace& /*place*/, I32* words) {
    FERRULE_UNROLL
    for (int i = 0; i < kOutputs * kVectors; ++i) words[i] = sums[i % kVectors][i / kVectors];
  }
};

/// Walks along the pixels of a GEMM, a vector at a time.
struct PixelCursor {
  const std::byte* input;
  int64_t row_left;
  int64_t done = 0;

  HWY_INLINE const std::byte* take(const GemmArgs& args) {
    const std::byte* taken = input;
    input += kVectorBytes;
    done += kLanes;
    row_left -= kLanes;
    if (row_left == 0) {
      input += args.row_gap;
      row_left = args.row_pixels;
    }
    return taken;
  }
};

template <int kVectors, int kOutputs>
HWY_INLINE void add_corrections(I32 (&sums)[kVectors][kOutputs],
                                const std::byte* const (&inputs)[kVectors], const GemmArgs& args,
                                int64_t first_channel) {
  const int32_t* bounds = args.correction_bounds + first_channel;
  int64_t i = bounds[0];
  if (i == bounds[kOutputs]) return;
  FERRULE_UNROLL
  for (int o = 0; o < kOutputs; ++o) {
    for (; i < bounds[o + 1]; ++i) {
      const int64_t at = args.offsets[args.corrections[i].depth_index];
      const I32 weight = hn::Set(kI32, args.corrections[i].weights);
      FERRULE_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        sums[v][o] = dot(sums[v][o], load(kBytes, inputs[v] + at), weight);
      }
    }
  }
}

template <bool kToWrite, int kPlanes, int kVectors>
HWY_INLINE void prefetch_tile(Rows planes, int64_t plane, int64_t pixel) {
  const uintptr_t corner = address_of(planes.data) + plane * planes.stride + pixel * kWord;
  FERRULE_UNROLL
  for (int i = 0; i < kPlanes; ++i) {
    FERRULE_UNROLL
    for (int64_t at = 0; at < kVectors * kVectorBytes; at += kCacheLine)
      prefetch<kToWrite>(corner + i * planes.stride + at);
  }
}

/// `kOutputs` channels from plane `first_plane` on, over the next `kVectors` vectors of pixels.
template <class Math, bool kMatched, int kOutputs, int kVectors>
HWY_INLINE void gemm_tile(const GemmArgs& args, int64_t first_plane, PixelCursor& cursor) {
  constexpr bool kOfBytes = !hwy::IsSame<Math, FloatMath>();
  const int64_t first = cursor.done;
  const int64_t first_channel = first_plane * Math::kChannels;
  const std::byte* inputs[kVectors];
  typename Math::Sum sums[kVectors][kOutputs];
  FERRULE_UNROLL
  for (int v = 0; v < kVectors; ++v) {
    inputs[v] = cursor.take(args);
    FERRULE_UNROLL
    for (int o = 0; o < kOutputs; ++o) sums[v][o] = Math::start(args.finish, first_channel + o);
  }

  constexpr int kPlanes = kOutputs / Math::kChannels;
  if (args.upcoming.data != nullptr)
    prefetch_tile<false, kPlanes, kVectors>(args.upcoming, first_plane, first);
  if (args.shared)
    prefetch_tile<true, kPlanes, kVectors>(args.output, first_plane, first + args.pixels);

  const std::byte* weights = args.weights + first_channel * args.depth * kWord;
  if constexpr (kMatched) {
    const uint16_t* steps = args.steps + first_channel / kOutputs * (args.depth + 1);
    add_matched(sums, inputs, args.offsets, weights, steps, args.depth);
  } else {
    add_depth<typename Math::Products>(sums, inputs,
                                       {weights, args.offsets, args.offsets + args.depth});
  }
  if constexpr (kOfBytes) {
    if (args.corrections != nullptr) add_corrections(sums, inputs, args, first_channel);
  }

  I32 words[kPlanes * kVectors];
  const TilePlace place{first_plane, first, args.pixels - cursor.done + kLanes};
  Math::output(sums, args, place, words);
  store_tile<kPlanes, kVectors>(words, place.in(args.output), args.planes - first_plane,
                                place.last_lanes);
}

/// The panels that start at the planes from `plane` up to `end`.
template <class Math, bool kMatched, int kOutputs>
HWY_NOINLINE HWY_FLATTEN void gemm_panels(const GemmArgs& args, int64_t plane, int64_t end) {
  for (; plane < end; plane += Math::kPanel / Math::kChannels) {
    PixelCursor cursor{args.input, args.row_left};
    int64_t vectors = (args.pixels + kLanes - 1) / kLanes;
    if constexpr (Math::kVectors == 3) {
      // Two tiles of two vectors are faster than one of three and one of one.
      for (; vectors >= 3 && vectors != 4; vectors -= 3)
        gemm_tile<Math, kMatched, kOutputs, 3>(args, plane, cursor);
    }
    for (; vectors >= 2; vectors -= 2) gemm_tile<Math, kMatched, kOutputs, 2>(args, plane, cursor);
    if (vectors == 1) gemm_tile<Math, kMatched, kOutputs, 1>(args, plane, cursor);
  }
}

template <class Math>
void gemm(const GemmArgs& args) {
  if constexpr (Math::kOrder == WordOrder::kMatched) {
    if (args.steps != nullptr) return gemm_panels<Math, true, Math::kPanel>(args, 0, args.planes);
  }
  constexpr int64_t kPlanes = Math::kPanel / Math::kChannels;
  const int64_t rest = args.planes % kPlanes;
  const int64_t wide = args.planes - (rest * Math::kChannels <= 4 ? rest : 0);
  gemm_panels<Math, false, Math::kPanel>(args, 0, wide);
  if (wide < args.planes) gemm_panels<Math, false, 4>(args, wide, args.planes);
}

template <class Math>
constexpr GemmKernel gemm_kernel() {
  return {gemm<Math>,  Math::kPanel, Math::kTile,
          Math::kCost, Math::kOrder, hwy::IsSame<Math, FloatMath>()};
}

}  // namespace ferrule::cpu::FERRULE_ISA
HWY_AFTER_NAMESPACE();
