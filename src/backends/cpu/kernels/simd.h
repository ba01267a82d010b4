#pragma once

#include <hwy/highway.h>

#include <cstring>

#include "backends/cpu/kernels.h"

// The vocabulary of all kernels, and the few operations that Highway 1.0 lacks. This file,
// lookup_table.h, matched_products.h and the files for NEON are the only ones with intrinsics or
// assembly.
//
// The build compiles the kernels once for each instruction set, in the namespace FERRULE_ISA. They
// must not call inline functions from outside it, such as std::min: the linker keeps one copy of
// each, which might be one with instructions that the CPU lacks. A test checks this.

#define FERRULE_AVX512 (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3)
#define FERRULE_AVX2 (HWY_TARGET == HWY_AVX2)
#define FERRULE_NEON (HWY_TARGET == HWY_NEON)

// FERRULE_EMULATED_VNNI is for tests: it takes the paths of VNNI, with plain Highway's products.
#if defined(__AVX512VNNI__) || defined(__AVXVNNI__) || defined(FERRULE_EMULATED_VNNI)
#define FERRULE_VNNI 1
#else
#define FERRULE_VNNI 0
#endif
#define FERRULE_X86_WITHOUT_VNNI ((FERRULE_AVX2 || FERRULE_AVX512) && !FERRULE_VNNI)

// The same instructions have two encodings, and a CPU may have either without the other.
#if FERRULE_AVX512 && defined(__AVX512VNNI__)
#define FERRULE_VNNI_ENCODING ""
#elif FERRULE_AVX2 && defined(__AVXVNNI__)
#define FERRULE_VNNI_ENCODING "%{vex%} "
#endif

/// Arrays of vectors stay in registers only if the loops over them are unrolled.
#define FERRULE_UNROLL _Pragma("GCC unroll 32")

HWY_BEFORE_NAMESPACE();
namespace ferrule::cpu::FERRULE_ISA {

namespace hn = hwy::HWY_NAMESPACE;

inline constexpr hn::ScalableTag<float> kF32;
inline constexpr hn::ScalableTag<int32_t> kI32;
inline constexpr hn::ScalableTag<uint8_t> kU8;
inline constexpr hn::ScalableTag<Byte> kBytes;
using F32 = hn::Vec<decltype(kF32)>;
using I32 = hn::Vec<decltype(kI32)>;
using U8 = hn::Vec<decltype(kU8)>;
using Bytes = hn::Vec<decltype(kBytes)>;

inline constexpr int64_t kLanes = hn::MaxLanes(kF32);
inline constexpr int64_t kVectorBytes = kLanes * kWord;
/// Emulated vectors gain little from special cases, and take long to compile them.
#if HWY_TARGET == HWY_EMU128
inline constexpr bool kRealVectors = false;
#else
inline constexpr bool kRealVectors = true;
#endif
inline constexpr bool kHas32Registers = FERRULE_AVX512 || FERRULE_NEON;
/// An in-order core overlaps the dependent steps of several vectors only if the code does.
inline constexpr int kChainsAtOnce = FERRULE_NEON ? 4 : 1;

HWY_INLINE int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }
HWY_INLINE int64_t most(int64_t a, int64_t b) { return a > b ? a : b; }
HWY_INLINE F32 splat(float value) { return hn::Set(kF32, value); }

HWY_INLINE int32_t read_word(const std::byte* from) {
  int32_t word = 0;
  std::memcpy(&word, from, kWord);
  return word;
}

/// Any address will do, even one that is in no object.
template <bool kToWrite = false>
HWY_INLINE void prefetch(uintptr_t address) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  __builtin_prefetch(reinterpret_cast<const void*>(address), kToWrite ? 1 : 0);
}

HWY_INLINE uintptr_t address_of(const std::byte* place) {
  return reinterpret_cast<uintptr_t>(place);
}

/// These two take any address, even one that is not aligned for a lane.
template <class D>
HWY_INLINE hn::Vec<D> load(D d, const void* from) {
  const hn::Repartition<uint8_t, D> bytes;
  return hn::BitCast(d, hn::LoadU(bytes, static_cast<const uint8_t*>(from)));
}

template <class D>
HWY_INLINE void store(hn::Vec<D> v, D /*d*/, void* to) {
  const hn::Repartition<uint8_t, D> bytes;
  hn::StoreU(hn::BitCast(bytes, v), bytes, static_cast<uint8_t*>(to));
}

/// Copies less than a vector. On Arm that takes no call, around which a loop would have to save its
/// vectors.
template <class T>
HWY_INLINE void copy_lanes(void* to, const void* from, int64_t count) {
  const size_t bytes = count * sizeof(T);
#if FERRULE_NEON
  FERRULE_UNROLL
  for (size_t size = kVectorBytes / 2; size >= sizeof(T); size /= 2) {
    const size_t at = bytes & (kVectorBytes - 2 * size);
    if ((bytes & size) != 0)
      std::memcpy(static_cast<std::byte*>(to) + at, static_cast<const std::byte*>(from) + at, size);
  }
#else
  std::memcpy(to, from, bytes);
#endif
}

/// Reads only the first `count` lanes, and zeroes the others. `count` may exceed the vector.
template <class D>
HWY_INLINE hn::Vec<D> load(D d, const void* from, int64_t count) {
  using T = hn::TFromD<D>;
  if (count >= static_cast<int64_t>(hn::MaxLanes(d))) return load(d, from);
  if constexpr (FERRULE_AVX512 || (FERRULE_AVX2 && sizeof(T) == kWord)) {
    return hn::MaskedLoad(hn::FirstN(d, count), d, static_cast<const T*>(from));
  } else {
    if constexpr (FERRULE_AVX2) {
      // The end of a plane of bytes is still whole words.
      constexpr hn::Repartition<int32_t, D> kWords;
      const int64_t bytes = count * static_cast<int64_t>(sizeof(T));
      if (bytes % kWord == 0) return hn::BitCast(d, load(kWords, from, bytes / kWord));
    }
    T lanes[kVectorBytes / sizeof(T)] = {};
    copy_lanes<T>(lanes, from, count);
    return hn::LoadU(d, lanes);
  }
}

/// Writes fewer bytes than `v` has, in pieces of a half, a quarter and so on down to `kUnit`.
template <int kUnit, class D>
HWY_INLINE void store_pieces(hn::Vec<D> v, D /*d*/, std::byte* to, int64_t bytes) {
  constexpr hn::Half<D> kHalf;
  constexpr int64_t kPiece = hn::MaxLanes(D{}) / 2;
  auto rest = hn::LowerHalf(kHalf, v);
  if ((bytes & kPiece) != 0) {
    store(rest, kHalf, to);
    to += kPiece;
    rest = hn::UpperHalf(kHalf, v);
  }
  if constexpr (kPiece > kUnit) store_pieces<kUnit>(rest, kHalf, to, bytes);
}

/// Writes only the first `count` lanes. `count` may exceed the vector.
template <class D>
HWY_INLINE void store(hn::Vec<D> v, D d, void* to, int64_t count) {
  using T = hn::TFromD<D>;
  if (count >= static_cast<int64_t>(hn::MaxLanes(d))) return store(v, d, to);
  if constexpr (FERRULE_AVX512) {
    hn::BlendedStore(v, hn::FirstN(d, count), d, static_cast<T*>(to));
  } else if constexpr (kRealVectors) {
    // AVX2's masked store takes longer than these on AMD's cores.
    constexpr hn::Repartition<uint8_t, D> kAsBytes;
    store_pieces<sizeof(T)>(hn::BitCast(kAsBytes, v), kAsBytes, static_cast<std::byte*>(to),
                            count * static_cast<int64_t>(sizeof(T)));
  } else {
    T lanes[kVectorBytes / sizeof(T)];
    hn::StoreU(v, d, lanes);
    copy_lanes<T>(to, lanes, count);
  }
}

/// Calls `body(index, lanes)` for each vector of a run. Only the last has fewer than `kStep` lanes,
/// so the others compile with no test for it.
template <int64_t kStep = kLanes, class Body>
HWY_INLINE void for_each_vector(int64_t count, Body body) {
  int64_t index = 0;
  for (; index + kStep <= count; index += kStep) body(index, kStep);
  if (index < count) body(index, count - index);
}

/// Calls `body(index)` for blocks that cover `count` >= `block` items; the last two may overlap.
template <class Body>
HWY_INLINE void for_each_block(int64_t count, int64_t block, Body body) {
  for (int64_t i = 0; i < count; i += block) body(least(i, count - block));
}

/// Unlike hn::Max and hn::Min, these keep a NaN on every target.
HWY_INLINE F32 at_least(F32 x, F32 low) {
#if FERRULE_NEON
  return F32(vmaxq_f32(low.raw, x.raw));
#elif FERRULE_AVX2 || FERRULE_AVX512
  return hn::Max(low, x);
#else
  return hn::IfThenElse(x < low, low, x);
#endif
}

HWY_INLINE F32 at_most(F32 x, F32 high) {
#if FERRULE_NEON
  return F32(vminq_f32(high.raw, x.raw));
#elif FERRULE_AVX2 || FERRULE_AVX512
  return hn::Min(high, x);
#else
  return hn::IfThenElse(x > high, high, x);
#endif
}

HWY_INLINE F32 clamp(F32 x, F32 low, F32 high) { return at_most(at_least(x, low), high); }

/// In every lane. Highway's emulation starts from the lowest finite number, and so misses -inf.
HWY_INLINE F32 largest_lane(F32 x) {
#if HWY_TARGET == HWY_EMU128
  x = hn::Max(x, hn::Shuffle1032(x));
  return hn::Max(x, hn::Shuffle2301(x));
#else
  return hn::MaxOfLanes(kF32, x);
#endif
}

/// To nearest even. Unlike hn::NearestInt, it spends nothing on values of 2^31 and above.
HWY_INLINE I32 round_to_int(F32 x) {
#if FERRULE_AVX512
  return I32{_mm512_cvtps_epi32(x.raw)};
#elif FERRULE_AVX2
  return I32{_mm256_cvtps_epi32(x.raw)};
#else
  return hn::NearestInt(x);
#endif
}

/// Leaves what can reach a 16-bit integer from any zero point, so that it may be rounded.
HWY_INLINE F32 within_16_bits(F32 x) { return clamp(x, splat(-0x1p16F), splat(0x1p16F)); }

/// These two are for integers of up to 32 bits, in as many lanes as there are floats.
template <class V>
HWY_INLINE F32 to_float(V x) {
  if constexpr (sizeof(hn::TFromV<V>) == kWord) {
    return hn::ConvertTo(kF32, x);
  } else {
    return hn::ConvertTo(kF32, hn::PromoteTo(kI32, x));
  }
}

template <class T>
HWY_INLINE auto saturate(I32 x) {
  if constexpr (sizeof(T) == kWord) {
    return x;
  } else {
    // On x86, Highway narrows to bytes correctly only from within 16 bits.
    if constexpr (sizeof(T) == 1 && !FERRULE_NEON) x = hn::Min(x, hn::Set(kI32, 255));
    return hn::DemoteTo(hn::Rebind<T, decltype(kI32)>(), x);
  }
}

/// Adds the int16 `zeros` and saturates to bytes. Each 128-bit block holds its four lanes of a,
/// then those of b, c and d.
HWY_INLINE Bytes narrow(I32 a, I32 b, I32 c, I32 d, I32 zeros) {
  constexpr hn::ScalableTag<int16_t> kI16;
  const auto pair = [&](I32 first, I32 second) HWY_ATTR {
    return hn::SaturatedAdd(hn::ReorderDemote2To(kI16, first, second), hn::BitCast(kI16, zeros));
  };
#if FERRULE_AVX512
  return {_mm512_packus_epi16(pair(a, b).raw, pair(c, d).raw)};
#elif FERRULE_AVX2
  return {_mm256_packus_epi16(pair(a, b).raw, pair(c, d).raw)};
#elif FERRULE_NEON
  return Bytes(vqmovn_high_s16(vqmovn_s16(pair(a, b).raw), pair(c, d).raw));
#else
  constexpr hn::Half<decltype(kBytes)> kHalf;
  return hn::Combine(kBytes, hn::DemoteTo(kHalf, pair(c, d)), hn::DemoteTo(kHalf, pair(a, b)));
#endif
}

HWY_INLINE Bytes narrow(I32 a, I32 b, I32 c, I32 d, int16_t zero) {
  return narrow(a, b, c, d, hn::BitCast(kI32, hn::Set(hn::ScalableTag<int16_t>(), zero)));
}

/// Transposes each 128-bit block as 4 x 4 bytes.
HWY_INLINE Bytes transpose_bytes(Bytes v) {
  alignas(16) static constexpr Byte kOrder[16] = {0, 4, 8,  12, 1, 5, 9,  13,
                                                  2, 6, 10, 14, 3, 7, 11, 15};
  return hn::TableLookupBytes(v, hn::LoadDup128(kBytes, kOrder));
}

/// Byte `kIndex` of each word, widened as a `T`.
template <int kIndex, class T = Byte>
HWY_INLINE I32 byte_of_word(I32 words) {
  if constexpr (hwy::IsSigned<T>())
    return hn::ShiftRight<24>(hn::ShiftLeft<24 - 8 * kIndex>(words));
  return hn::And(hn::ShiftRight<8 * kIndex>(words), hn::Set(kI32, 0xff));
}

/// Adds to each lane of `sums` the four products of its bytes of `x` and signed bytes of `weights`.
/// Exact for weights within kWeightLimit. On x86 it is assembly because GCC 12 copies and spills
/// the accumulators of the intrinsics.
HWY_INLINE I32 dot(I32 sums, Bytes x, I32 weights) {
#if defined(FERRULE_VNNI_ENCODING)
  asm(FERRULE_VNNI_ENCODING "vpdpbusd %2, %1, %0" : "+v"(sums.raw) : "v"(x.raw), "v"(weights.raw));
  return sums;
#elif FERRULE_X86_WITHOUT_VNNI
  decltype(sums.raw) products;
  asm("vpmaddubsw %3, %2, %1\n\tvpmaddwd %4, %1, %1\n\tvpaddd %1, %0, %0"
      : "+v"(sums.raw), "=&v"(products)
      : "v"(x.raw), "v"(weights.raw), "v"(hn::Set(hn::ScalableTag<int16_t>(), 1).raw));
  return sums;
#elif FERRULE_NEON && defined(__ARM_FEATURE_DOTPROD)
  return I32(vdotq_s32(sums.raw, x.raw, vreinterpretq_s8_s32(weights.raw)));
#elif FERRULE_NEON
  const int8x16_t w = vreinterpretq_s8_s32(weights.raw);
  const int16x8_t low = vmull_s8(vget_low_s8(x.raw), vget_low_s8(w));
  return I32(vpadalq_s16(sums.raw, vpaddq_s16(low, vmull_high_s8(x.raw, w))));
#else
  const I32 words = hn::BitCast(kI32, x);
  return sums + byte_of_word<0>(words) * byte_of_word<0, int8_t>(weights) +
         byte_of_word<1>(words) * byte_of_word<1, int8_t>(weights) +
         byte_of_word<2>(words) * byte_of_word<2, int8_t>(weights) +
         byte_of_word<3>(words) * byte_of_word<3, int8_t>(weights);
#endif
}

#if FERRULE_X86_WITHOUT_VNNI
inline constexpr WeightLimit kWeightLimit = WeightLimit::kSafePairs;
#elif FERRULE_NEON && !defined(__ARM_FEATURE_DOTPROD)
inline constexpr WeightLimit kWeightLimit = WeightLimit::kNoMinimum;
#else
inline constexpr WeightLimit kWeightLimit = WeightLimit::kNone;
#endif

#if FERRULE_NEON && (defined(__ARM_FEATURE_MATMUL_INT8) || !defined(__ARM_FEATURE_DOTPROD))
inline constexpr WordOrder kByteOrder = WordOrder::kPairs;
#else
inline constexpr WordOrder kByteOrder = WordOrder::kSteps;
#endif

/// Adds to each lane of `sums` the two products of its int16 halves of `a` and `b`, modulo 2^32.
HWY_INLINE I32 dot_shorts(I32 sums, I32 a, I32 b) {
#if defined(FERRULE_VNNI_ENCODING)
  asm(FERRULE_VNNI_ENCODING "vpdpwssd %2, %1, %0" : "+v"(sums.raw) : "v"(a.raw), "v"(b.raw));
  return sums;
#elif FERRULE_X86_WITHOUT_VNNI
  decltype(sums.raw) products;
  asm("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
      : "+v"(sums.raw), "=&v"(products)
      : "v"(a.raw), "v"(b.raw));
  return sums;
#elif FERRULE_NEON
  const int16x8_t x = vreinterpretq_s16_s32(a.raw);
  const int16x8_t y = vreinterpretq_s16_s32(b.raw);
  const int32x4_t low = vmull_s16(vget_low_s16(x), vget_low_s16(y));
  const auto pairs = vreinterpretq_u32_s32(vpaddq_s32(low, vmull_high_s16(x, y)));
  return I32(vreinterpretq_s32_u32(vaddq_u32(vreinterpretq_u32_s32(sums.raw), pairs)));
#else
  constexpr hn::ScalableTag<uint32_t> kU32;
  const auto low = [](I32 x) HWY_ATTR { return hn::ShiftRight<16>(hn::ShiftLeft<16>(x)); };
  return hn::BitCast(kI32, hn::BitCast(kU32, sums) + hn::BitCast(kU32, low(a) * low(b)) +
                               hn::BitCast(kU32, hn::ShiftRight<16>(a) * hn::ShiftRight<16>(b)));
#endif
}

}  // namespace ferrule::cpu::FERRULE_ISA
HWY_AFTER_NAMESPACE();
