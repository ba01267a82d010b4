#pragma once

#include "backends/cpu/kernels/functions.h"
#include "backends/cpu/kernels/lookup_table.h"

HWY_BEFORE_NAMESPACE();
namespace ferrule::cpu::FERRULE_ISA {

/// Reads one row of an Operand, a vector at a time.
class RowReader {
 public:
  HWY_INLINE RowReader(const Operand& operand, int64_t row)
      : data_(operand.rows.data + row * operand.rows.stride), repeats_(operand.repeat != 0) {
    if (operand.repeat == kWord) {
      repeated_ = hn::BitCast(kU8, hn::Set(kI32, read_word(data_)));
    } else if (operand.repeat == 1) {
      repeated_ = hn::Set(kU8, static_cast<uint8_t>(*data_));
    } else if (operand.repeat == 2) {
      uint16_t bits = 0;
      std::memcpy(&bits, data_, sizeof bits);
      repeated_ = hn::BitCast(kU8, hn::Set(hn::ScalableTag<uint16_t>(), bits));
    }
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
    constexpr int64_t kStep = hn::MaxLanes(To{});
    int64_t left = args.count;
    for (; kChainsAtOnce > 1 && left >= kChainsAtOnce * kStep; left -= kChainsAtOnce * kStep) {
      hn::Vec<To> results[kChainsAtOnce];
      FERRULE_UNROLL
      for (auto& result : results) {
        result = function(load(from, a));
        a += kStep * sizeof(hn::TFromD<From>);
      }
      FERRULE_UNROLL
      for (const auto& result : results) {
        store(result, to, output);
        output += kStep * sizeof(hn::TFromD<To>);
      }
    }
    for_each_vector<kStep>(left, [&](int64_t i, int64_t lanes) HWY_ATTR {
      store(function(load(from, a + i * sizeof(hn::TFromD<From>), lanes)), to,
            output + i * sizeof(hn::TFromD<To>), lanes);
    });
  }
}

/// Stores `function(a, b)` for each vector. Rows are often a few vectors, so the usual case, in
/// which neither operand repeats, spends nothing on the other.
template <class D, class Function>
HWY_INLINE void zip(const StageArgs args, D d, Function function) {
  constexpr int64_t kSize = sizeof(hn::TFromD<D>);
  const auto each_row = [&](auto reader) HWY_ATTR __attribute__((always_inline)) {
    for (int64_t row = 0; row < args.rows; ++row) {
      const auto a = reader(args.a, row);
      const auto b = reader(args.b, row);
      std::byte* output = args.output.data + row * args.output.stride;
      for_each_vector<hn::MaxLanes(D{})>(
          args.count, [&](int64_t i, int64_t lanes) HWY_ATTR __attribute__((always_inline)) {
            store(function(a.at(d, i, lanes), b.at(d, i, lanes)), d, output + i * kSize, lanes);
          });
    }
  };
  if (kRealVectors && args.a.repeat == 0 && args.b.repeat == 0) {
    return each_row([](const Operand& operand, int64_t row)
                        HWY_ATTR { return RowReader({operand.rows}, row); });
  }
  each_row([](const Operand& operand, int64_t row) HWY_ATTR { return RowReader(operand, row); });
}

template <UnaryKind kKind>
void unary(const StageArgs& args) {
  const F32 alpha = splat(args.constants->alpha);
  const F32 beta = splat(args.constants->beta);
  map(args, kF32, kF32, [&](F32 x) HWY_ATTR { return apply<kKind>(x, alpha, beta); });
}

inline void fast_sigmoid(const StageArgs& args) {
  map(args, kF32, kF32, [](F32 x) HWY_ATTR { return rough_sigmoid(x); });
}

inline void fast_silu(const StageArgs& args) {
  map(args, kF32, kF32, [](F32 x) HWY_ATTR { return x * rough_sigmoid(x); });
}

template <BinaryKind kKind>
void binary(const StageArgs& args) {
  zip(args, kF32, [](F32 a, F32 b) HWY_ATTR { return apply<kKind>(a, b); });
}

/// Picks the instance of `unary` for `kind`, among those from `kKind` down.
template <int kKind = static_cast<int>(UnaryKind::kExpm1)>
Kernel<StageArgs> find_unary(UnaryKind kind) {
  if (kind == static_cast<UnaryKind>(kKind)) return unary<static_cast<UnaryKind>(kKind)>;
  if constexpr (kKind > 0) return find_unary<kKind - 1>(kind);
  return nullptr;
}

template <int kKind = static_cast<int>(BinaryKind::kGreaterEqual)>
Kernel<StageArgs> find_binary(BinaryKind kind) {
  if (kind == static_cast<BinaryKind>(kKind)) return binary<static_cast<BinaryKind>(kKind)>;
  if constexpr (kKind > 0) return find_binary<kKind - 1>(kind);
  return nullptr;
}

/// Applies `function` to two operands less their zero points, and rounds its results to bytes.
template <class Function>
HWY_INLINE void zip_bytes(const StageArgs& args, Function function) {
  const F32 a_zero = splat(args.constants->a_zero);
  const F32 b_zero = splat(args.constants->b_zero);
  const auto zero = static_cast<int16_t>(args.constants->zero);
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

/// Likewise for int16.
template <class Function>
HWY_INLINE void zip_shorts(const StageArgs& args, Function function) {
  constexpr hn::ScalableTag<int16_t> kI16;
  constexpr hn::Half<decltype(kI16)> kHalf;
  const F32 a_zero = splat(args.constants->a_zero);
  const F32 b_zero = splat(args.constants->b_zero);
  const I32 zero = hn::Set(kI32, args.constants->zero);
  const auto half = [&](hn::Vec<decltype(kHalf)> a, hn::Vec<decltype(kHalf)> b) HWY_ATTR {
    const F32 exact = function(to_float(a) - a_zero, to_float(b) - b_zero);
    return saturate<int16_t>(round_to_int(within_16_bits(exact)) + zero);
  };
  zip(args, kI16, [&](hn::Vec<decltype(kI16)> a, hn::Vec<decltype(kI16)> b) HWY_ATTR {
    return hn::Combine(kI16, half(hn::UpperHalf(kHalf, a), hn::UpperHalf(kHalf, b)),
                       half(hn::LowerHalf(kHalf, a), hn::LowerHalf(kHalf, b)));
  });
}

HWY_INLINE auto scaled_sum(const StageConstants& constants) {
  return [a_scale = splat(constants.a_scale), b_scale = splat(constants.b_scale)](F32 a, F32 b)
             HWY_ATTR { return hn::MulAdd(a, a_scale, b * b_scale); };
}

HWY_INLINE auto scaled_product(const StageConstants& constants) {
  return [product = splat(constants.product)](F32 a, F32 b) HWY_ATTR { return a * b * product; };
}

inline void sum_i8(const StageArgs& args) { zip_bytes(args, scaled_sum(*args.constants)); }
inline void sum_i16(const StageArgs& args) { zip_shorts(args, scaled_sum(*args.constants)); }
inline void product_i8(const StageArgs& args) { zip_bytes(args, scaled_product(*args.constants)); }
inline void product_i16(const StageArgs& args) {
  zip_shorts(args, scaled_product(*args.constants));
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

inline void flip_sign(const StageArgs& args) {
  map(args, kU8, kU8, [](U8 x) HWY_ATTR { return hn::Xor(x, hn::Set(kU8, 0x80)); });
}

template <int kSize>
HWY_INLINE void select_items(const SelectArgs& args, int64_t first) {
  const auto at = [](const Operand& operand, int64_t offset) {
    return operand.rows.data + (operand.repeat == 0 ? offset : 0);
  };
  for (int64_t i = first; i < args.count; ++i) {
    const bool chosen = *at(args.condition, i) != std::byte{0};
    std::memcpy(args.output + i * kSize, at(chosen ? args.a : args.b, i * kSize), kSize);
  }
}

inline void select(const SelectArgs& shared) {
  const SelectArgs args = shared;
  if (args.size == 1) return select_items<1>(args, 0);
  if (args.size == 2) return select_items<2>(args, 0);
  if (args.size == 8) return select_items<8>(args, 0);
  constexpr hn::Rebind<uint8_t, decltype(kI32)> kFlags;
  const RowReader a(args.a, 0);
  const RowReader b(args.b, 0);
  const std::byte* flags = args.condition.rows.data;
  int64_t i = 0;
  for (; i + kLanes <= args.count; i += kLanes) {
    const I32 chosen = args.condition.repeat != 0 ? hn::Set(kI32, static_cast<int32_t>(*flags))
                                                  : hn::PromoteTo(kI32, load(kFlags, flags + i));
    store(hn::IfThenElse(chosen == hn::Zero(kI32), b.at(kI32, i, kLanes), a.at(kI32, i, kLanes)),
          kI32, args.output + i * kWord);
  }
  select_items<kWord>(args, i);
}

}  // namespace ferrule::cpu::FERRULE_ISA
HWY_AFTER_NAMESPACE();
