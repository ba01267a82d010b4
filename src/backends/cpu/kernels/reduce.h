#pragma once

#include "backends/cpu/kernels/functions.h"

HWY_BEFORE_NAMESPACE();
namespace ferrule::cpu::FERRULE_ISA {

struct Sum {
  static constexpr float kIdentity = 0;
  static HWY_INLINE F32 combine(F32 a, F32 b) { return a + b; }
  static HWY_INLINE F32 spread(F32 v) { return hn::SumOfLanes(kF32, v); }
};

struct Largest {
  static constexpr float kIdentity = -Unary::kInfinity;
  static HWY_INLINE F32 combine(F32 a, F32 b) { return hn::Max(b, a); }
  static HWY_INLINE F32 spread(F32 v) { return hn::MaxOfLanes(kF32, v); }
};

struct Smallest {
  static constexpr float kIdentity = Unary::kInfinity;
  static HWY_INLINE F32 combine(F32 a, F32 b) { return hn::Min(b, a); }
  static HWY_INLINE F32 spread(F32 v) { return hn::MinOfLanes(kF32, v); }
};

/// What is reduced together: one contiguous row, or as many strided columns as a vector has lanes.
template <bool kRow>
struct Line {
  const std::byte* input;
  std::byte* output;
  Extent along;
  int64_t columns;

  /// Calls `body(input, output, lanes)` for the vectors `begin` to `end` of the line.
  template <class Body>
  HWY_INLINE void walk(int64_t begin, int64_t end, Body body) const {
    if constexpr (kRow) {
      const int64_t first = begin * kLanes;
      for_each_vector(least(end * kLanes, along.count) - first, [&](int64_t i, int64_t n) HWY_ATTR {
        body(input + (first + i) * kWord, output + (first + i) * kWord, n);
      });
    } else {
      for (int64_t i = begin; i < end; ++i) {
        body(input + i * along.input, output + i * along.output, columns);
      }
    }
  }

  int64_t vectors() const { return kRow ? (along.count + kLanes - 1) / kLanes : along.count; }

  /// Combines `value(input, output, lanes)` over the line, and gives each lane its line's total.
  /// Summing in blocks keeps the rounding error of a long line small.
  template <class Reduction, class Value>
  HWY_INLINE F32 fold(Value value) const {
    constexpr int64_t kBlock = 256;
    const F32 identity = splat(Reduction::kIdentity);
    F32 total = identity;
    for (int64_t begin = 0; begin < vectors(); begin += kBlock) {
      F32 part = identity;
      walk(begin, least(begin + kBlock, vectors()),
           [&](const std::byte* from, std::byte* to, int64_t lanes) HWY_ATTR {
             F32 x = value(from, to, lanes);
             if (kRow && lanes < kLanes) x = hn::IfThenElse(hn::FirstN(kF32, lanes), x, identity);
             part = Reduction::combine(part, x);
           });
      total = Reduction::combine(total, part);
    }
    return kRow ? Reduction::spread(total) : total;
  }

  template <class Reduction>
  HWY_INLINE F32 fold_input() const {
    return fold<Reduction>([](const std::byte* from, std::byte*, int64_t lanes)
                               HWY_ATTR { return load(kF32, from, lanes); });
  }
};

template <class Body>
HWY_INLINE void for_each_line(const AxisArgs args, Body body) {
  const auto input = [&](int64_t i) { return args.input + i * args.across.input; };
  const auto output = [&](int64_t i) { return args.output + i * args.across.output; };
  if (args.along.input == kWord) {
    for (int64_t i = 0; i < args.across.count; ++i) {
      body(Line<true>{input(i), output(i), args.along, 1});
    }
  } else {
    for_each_vector(args.across.count, [&](int64_t i, int64_t lanes) HWY_ATTR {
      body(Line<false>{input(i), output(i), args.along, lanes});
    });
  }
}

template <class Reduction>
void reduce(const AxisArgs& args) {
  const F32 scale = splat(args.scale);
  for_each_line(args, [&](const auto& line) HWY_ATTR {
    store(line.template fold_input<Reduction>() * scale, kF32, line.output, line.columns);
  });
}

inline void softmax(const AxisArgs& args) {
  const F32 beta = splat(args.scale);
  for_each_line(args, [&](const auto& line) HWY_ATTR {
    const F32 largest = line.template fold_input<Largest>();
    const F32 sum =
        line.template fold<Sum>([&](const std::byte* from, std::byte* to, int64_t lanes) HWY_ATTR {
          const F32 power = quick_exp((load(kF32, from, lanes) - largest) * beta);
          store(power, kF32, to, lanes);
          return power;
        });
    const F32 share = splat(1) / sum;
    line.walk(0, line.vectors(), [&](const std::byte*, std::byte* to, int64_t lanes) HWY_ATTR {
      store(load(kF32, to, lanes) * share, kF32, to, lanes);
    });
  });
}

}  // namespace ferrule::cpu::FERRULE_ISA
HWY_AFTER_NAMESPACE();
