#pragma once

#include "backends/cpu/kernels/functions.h"
#include "backends/cpu/kernels/lookup_table.h"
#include "graph/half.h"

HWY_BEFORE_NAMESPACE();
namespace ferrule::cpu::FERRULE_ISA {

/// Reads one row of an Operand, a vector at a time.
class RowReader {
 public:
  HWY_INLINE RowReader(const Operand& operand, int64_t row)
      : data_(operand.rows.data + row * operand.rows.stride), repeats_(operand.repeat != 0) {
    if (operand.repeat == 1) repeated_ = hn::Set(kU8, static_cast<uint8_t>(*data_));
    if (operand.repeat == kWord) repeated_ = hn::BitCast(kU8, hn::Set(kI32, read_word(data_)));
  }

  template <class D>
  HWY_INLINE hn::Vec<D> at(D d, int64_t index, int64_t lanes) const {
    if (repeats_) return hn::BitCast(d, repeated_);
    return load(d, data_ + index * sizeof(hn::TFromD<D>), lanes);
  }

 private:
  const std::byte* data_;
  bool repeats_;
  U8 repeated_ = hn::Zero(kU8);
};

/// Stores `function(a)` for each vector, where `from` and `to` have as many lanes.
template <class From, class To, class Function>
HWY_INLINE void map(const StageArgs args, From from, To to, Function function) {
  for (int64_t row = 0; row < args.rows; ++row) {
    const std::byte* a = args.a.rows.data + row * args.a.rows.stride;
    std::byte* output = args.output.data + row * args.output.stride;
    for_each_vector<hn::MaxLanes(To{})>(args.count, [&](int64_t i, int64_t lanes) HWY_ATTR {
      store(function(load(from, a + i * sizeof(hn::TFromD<From>), lanes)), to,
            output + i * sizeof(hn::TFromD<To>), lanes);
    });
  }
}

/// Stores `function(a, b)` for each vector.
template <class D, class Function>
HWY_INLINE void zip(const StageArgs args, D d, Function function) {
  for (int64_t row = 0; row < args.rows; ++row) {
    const RowReader a(args.a, row);
    const RowReader b(args.b, row);
    std::byte* output = args.output.data + row * args.output.stride;
    for_each_vector<hn::MaxLanes(D{})>(args.count, [&](int64_t i, int64_t lanes) HWY_ATTR {
      store(function(a.at(d, i, lanes), b.at(d, i, lanes)), d, output + i * sizeof(hn::TFromD<D>),
            lanes);
    });
  }
}

template <UnaryKind kKind>
void unary(const StageArgs& args) {
  const F32 alpha = splat(args.constants->alpha);
  const F32 beta = splat(args.constants->beta);
  map(args, kF32, kF32, [&](F32 x) HWY_ATTR { return apply<kKind>(x, alpha, beta); });
}

template <BinaryKind kKind>
void binary(const StageArgs& args) {
  zip(args, kF32, [](F32 a, F32 b) HWY_ATTR { return apply<kKind>(a, b); });
}

/// Picks the instance of `unary` for `kind`, among those from `kKind` down.
template <int kKind = static_cast<int>(UnaryKind::kCeil)>
Kernel<StageArgs> find_unary(UnaryKind kind) {
  if (kind == static_cast<UnaryKind>(kKind)) return unary<static_cast<UnaryKind>(kKind)>;
  if constexpr (kKind > 0) return find_unary<kKind - 1>(kind);
  return nullptr;
}

template <int kKind = static_cast<int>(BinaryKind::kPrelu)>
Kernel<StageArgs> find_binary(BinaryKind kind) {
  if (kind == BinaryKind::kPow) return nullptr;
  if (kind == static_cast<BinaryKind>(kKind)) return binary<static_cast<BinaryKind>(kKind)>;
  if constexpr (kKind > 0) return find_binary<kKind - 1>(kind);
  return nullptr;
}

/// Applies `function` to two operands less their zero points, and rounds its results to bytes.
template <class Function>
HWY_INLINE void zip_bytes(const StageArgs& args, Function function) {
  const F32 a_zero = splat(args.constants->a_zero);
  const F32 b_zero = splat(args.constants->b_zero);
  const int16_t zero = args.constants->zero;
  zip(args, kBytes, [&](Bytes a, Bytes b) HWY_ATTR {
    const I32 x = hn::BitCast(kI32, a);
    const I32 y = hn::BitCast(kI32, b);
    const auto at = [&](I32 p, I32 q) HWY_ATTR {
      const F32 exact = function(hn::ConvertTo(kF32, p) - a_zero, hn::ConvertTo(kF32, q) - b_zero);
      return round_to_int(hn::Min(exact, splat(256)));
    };
    return transpose_bytes(narrow(at(byte_of_word<0>(x), byte_of_word<0>(y)),
                                  at(byte_of_word<1>(x), byte_of_word<1>(y)),
                                  at(byte_of_word<2>(x), byte_of_word<2>(y)),
                                  at(byte_of_word<3>(x), byte_of_word<3>(y)), zero));
  });
}

inline void sum_i8(const StageArgs& args) {
  const F32 a_scale = splat(args.constants->a_scale);
  const F32 b_scale = splat(args.constants->b_scale);
  zip_bytes(args, [&](F32 a, F32 b) HWY_ATTR { return hn::MulAdd(a, a_scale, b * b_scale); });
}

inline void product_i8(const StageArgs& args) {
  const F32 product = splat(args.constants->product);
  zip_bytes(args, [&](F32 a, F32 b) HWY_ATTR { return a * b * product; });
}

inline void min_i8(const StageArgs& args) {
  zip(args, kBytes, [](Bytes a, Bytes b) HWY_ATTR { return hn::Min(a, b); });
}

inline void max_i8(const StageArgs& args) {
  zip(args, kBytes, [](Bytes a, Bytes b) HWY_ATTR { return hn::Max(a, b); });
}

inline void lookup(const StageArgs& args) {
  const LookupTable table(args.constants->table);
  map(args, kU8, kU8, [&](U8 index) HWY_ATTR { return table(index); });
}

inline constexpr hn::Rebind<Byte, decltype(kF32)> kByteLanes;

/// Divides by `alpha`, as the formats specify, since a reciprocal would break ties another way.
inline void quantize(const StageArgs& args) {
  const F32 scale = splat(args.constants->alpha);
  const I32 zero = hn::Set(kI32, args.constants->zero);
  map(args, kF32, kByteLanes, [&](F32 x) HWY_ATTR {
    const F32 steps = hn::IfThenZeroElse(hn::IsNaN(x), clamp(x / scale, splat(-256), splat(256)));
    return hn::DemoteTo(kByteLanes, round_to_int(steps) + zero);
  });
}

inline void dequantize(const StageArgs& args) {
  const F32 scale = splat(args.constants->a_scale);
  const F32 zero = splat(args.constants->a_zero);
  map(args, kByteLanes, kF32, [&](hn::Vec<decltype(kByteLanes)> x) HWY_ATTR {
    return (hn::ConvertTo(kF32, hn::PromoteTo(kI32, x)) - zero) * scale;
  });
}

inline constexpr hn::Rebind<uint16_t, decltype(kF32)> kHalfBits;
using HalfBits = hn::Vec<decltype(kHalfBits)>;

// Highway's emulation of float16 truncates, and has no infinity.
#if HWY_TARGET == HWY_EMU128
HWY_INLINE HalfBits narrow_to_half(F32 x) {
  HalfBits result;
  for (int i = 0; i < kLanes; ++i) result.raw[i] = Half(x.raw[i]).bits;
  return result;
}
HWY_INLINE F32 widen_half(HalfBits x) {
  F32 result;
  for (int i = 0; i < kLanes; ++i)
    result.raw[i] = static_cast<float>(std::bit_cast<Half>(x.raw[i]));
  return result;
}
#else
inline constexpr hn::Rebind<hwy::float16_t, decltype(kF32)> kHalves;
HWY_INLINE HalfBits narrow_to_half(F32 x) {
  return hn::BitCast(kHalfBits, hn::DemoteTo(kHalves, x));
}
HWY_INLINE F32 widen_half(HalfBits x) { return hn::PromoteTo(kF32, hn::BitCast(kHalves, x)); }
#endif

inline void to_half(const StageArgs& args) {
  map(args, kF32, kHalfBits, [](F32 x) HWY_ATTR { return narrow_to_half(x); });
}

inline void from_half(const StageArgs& args) {
  map(args, kHalfBits, kF32, [](HalfBits x) HWY_ATTR { return widen_half(x); });
}

}  // namespace ferrule::cpu::FERRULE_ISA
HWY_AFTER_NAMESPACE();
