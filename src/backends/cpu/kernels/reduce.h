#pragma once

#include "backends/cpu/kernels/functions.h"

HWY_BEFORE_NAMESPACE();
namespace ferrule::cpu::FERRULE_ISA {

struct Sum {
  static constexpr float kIdentity = 0;
  static HWY_INLINE F32 combine(F32 a, F32 b) { return a + b; }
  static HWY_INLINE F32 spread(F32 v) { return hn::SumOfLanes(kF32, v); }
};

/// A NaN may or may not win, which suffices where it spoils the result anyway.
struct LargestNumber {
  static constexpr float kIdentity = -Unary::kInfinity;
  static HWY_INLINE F32 combine(F32 a, F32 b) { return hn::Max(b, a); }
  static HWY_INLINE F32 spread(F32 v) { return largest_lane(v); }
};

/// A NaN wins.
template <bool kLargest>
struct Extreme {
  static constexpr float kIdentity = kLargest ? -Unary::kInfinity : Unary::kInfinity;
  static HWY_INLINE F32 combine(F32 a, F32 b) {
    return hn::IfThenElse(hn::Or(kLargest ? b > a : b < a, hn::IsNaN(b)), b, a);
  }
  static HWY_INLINE F32 spread(F32 v) {
    if (!hn::AllFalse(kF32, hn::IsNaN(v))) return hn::NaN(kF32);
    return kLargest ? largest_lane(v) : hn::Neg(largest_lane(hn::Neg(v)));
  }
};
using Largest = Extreme<true>;
using Smallest = Extreme<false>;

/// What is reduced together: one contiguous row, or as many strided columns as a vector has lanes.
template <bool kRow>
struct Line {
  const std::byte* input;
  std::byte* output;
  Extent along;
  int64_t columns;

  /// Calls `body(input, output, lanes)` for the vectors of the line, from number `begin` on.
  template <class Body>
  HWY_INLINE void walk(int64_t begin, Body body) const {
    if constexpr (kRow) {
      const int64_t first = begin * kLanes;
      for_each_vector(along.count - first, [&](int64_t i, int64_t n) HWY_ATTR {
        body(input + (first + i) * kWord, output + (first + i) * kWord, n);
      });
    } else {
      for (int64_t i = begin; i < along.count; ++i) {
        body(input + i * along.input, output + i * along.output, columns);
      }
    }
  }

  /// Combines `value(input, output, lanes)` over the line, in order, and gives each lane its line's
  /// total. Summing in blocks keeps the rounding error of a long line small, and a few parts take
  /// turns so that no step waits for the one before.
  template <class Reduction, class Value>
  HWY_INLINE F32 fold(Value value) const {
    constexpr int64_t kBlock = 256;
    const F32 identity = splat(Reduction::kIdentity);
    const int64_t unrolled = (kRow ? along.count / kLanes : along.count) & -4;
    const auto at = [&](int64_t i) HWY_ATTR {
      if constexpr (kRow) return value(input + i * kVectorBytes, output + i * kVectorBytes, kLanes);
      return value(input + i * along.input, output + i * along.output, columns);
    };
    F32 total = identity;
    for (int64_t i = 0; i < unrolled;) {
      F32 parts[4] = {identity, identity, identity, identity};
      for (const int64_t end = least(i + kBlock, unrolled); i < end; i += 4) {
        FERRULE_UNROLL
        for (int k = 0; k < 4; ++k) parts[k] = Reduction::combine(parts[k], at(i + k));
      }
      total = Reduction::combine(total, Reduction::combine(Reduction::combine(parts[0], parts[1]),
                                                           Reduction::combine(parts[2], parts[3])));
    }
    walk(unrolled, [&](const std::byte* from, std::byte* to, int64_t lanes) HWY_ATTR {
      F32 x = value(from, to, lanes);
      if (kRow && lanes < kLanes) x = hn::IfThenElse(hn::FirstN(kF32, lanes), x, identity);
      total = Reduction::combine(total, x);
    });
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
HWY_FLATTEN void reduce(const AxisArgs& args) {
  const F32 scale = splat(args.scale);
  for_each_line(args, [&](const auto& line) HWY_ATTR {
    store(line.template fold_input<Reduction>() * scale, kF32, line.output, line.columns);
  });
}

/// Each pass goes over a few rows, so that short ones need not wait for their own totals.
HWY_FLATTEN inline void softmax(const AxisArgs& args) {
  constexpr int64_t kRows = 8;
  const F32 beta = splat(args.scale);
  const int64_t together = args.along.input != kWord ? kLanes : args.along.count < 1024 ? kRows : 1;
  for (int64_t first = 0; first < args.across.count; first += together) {
    AxisArgs block = args;
    block.input += first * args.across.input;
    block.output += first * args.across.output;
    block.across.count = least(together, args.across.count - first);
    F32 totals[kRows];
    F32* total = totals;
    for_each_line(block, [&](const auto& line)
                             HWY_ATTR { *total++ = line.template fold_input<LargestNumber>(); });
    total = totals;
    for_each_line(block, [&](const auto& line) HWY_ATTR {
      const F32 largest = *total;
      *total++ = splat(1) / line.template fold<Sum>([&](const std::byte* from, std::byte* to,
                                                        int64_t lanes) HWY_ATTR {
        const F32 power = quick_exp((load(kF32, from, lanes) - largest) * beta);
        store(power, kF32, to, lanes);
        return power;
      });
    });
    total = totals;
    for_each_line(block, [&](const auto& line) HWY_ATTR {
      const F32 share = *total++;
      line.walk(0, [&](const std::byte*, std::byte* to, int64_t lanes)
                       HWY_ATTR { store(load(kF32, to, lanes) * share, kF32, to, lanes); });
    });
  }
}

/// The variance takes a pass of its own, since the mean may dwarf it.
template <bool kCentre>
HWY_FLATTEN void normalize(const AxisArgs& args) {
  const F32 count = splat(static_cast<float>(args.along.count));
  const F32 epsilon = splat(args.epsilon);
  for_each_line(args, [&](const auto& line) HWY_ATTR {
    const F32 mean = kCentre ? line.template fold_input<Sum>() / count : hn::Zero(kF32);
    const F32 squares =
        line.template fold<Sum>([&](const std::byte* from, std::byte*, int64_t lanes) HWY_ATTR {
          const F32 deviation = load(kF32, from, lanes) - mean;
          return deviation * deviation;
        });
    const F32 factor = splat(1) / hn::Sqrt(squares / count + epsilon);
    line.walk(0, [&](const std::byte* from, std::byte* to, int64_t lanes) HWY_ATTR {
      store((load(kF32, from, lanes) - mean) * factor, kF32, to, lanes);
    });
  });
}

/// Each byte goes above its channel's countdown in a key, so that one maximum finds the first best.
template <bool kLargest>
HWY_INLINE void arg_best_bytes(const AxisArgs args) {
  constexpr int32_t kLast = kMaxRanked - 1;
  constexpr int32_t kOrder = (hwy::IsSigned<Byte>() ? 0 : INT32_MIN) ^ (kLargest ? 0 : ~kLast);
  for_each_vector(args.across.count, [&](int64_t pixel, int64_t lanes) HWY_ATTR {
    I32 best = hn::Set(kI32, INT32_MIN);
    const std::byte* plane = args.input + pixel * kWord;
    for (int32_t first = 0; first < args.channels; first += 4, plane += args.along.input) {
      const I32 words = load(kI32, plane, lanes);
      const I32 rest = hn::Set(kI32, kOrder ^ (kLast - first));
      FERRULE_UNROLL
      for (int i = 0; i < 4; ++i) {
        if (first + i == args.channels) break;
        const I32 top = hn::And(hn::ShiftLeftSame(words, 24 - 8 * i), hn::Set(kI32, ~kLast));
        best = hn::Max(best, hn::Xor(top, rest - hn::Set(kI32, i)));
      }
    }
    store(hn::AndNot(best, hn::Set(kI32, kLast)), kI32, args.output + pixel * kWord, lanes);
  });
}

template <class Best>
HWY_FLATTEN void arg_best(const AxisArgs& args) {
  if (args.channels > 0) return arg_best_bytes<hwy::IsSame<Best, Largest>()>(args);
  for_each_line(args, [&]<bool kRow>(const Line<kRow>& line) HWY_ATTR {
    const F32 best = line.template fold_input<Best>();
    F32 countdown = kRow ? hn::Neg(hn::Iota(kF32, 0)) : hn::Zero(kF32);
    const F32 first = line.template fold<LargestNumber>(
        [&](const std::byte* from, std::byte*, int64_t lanes) HWY_ATTR {
          const F32 x = load(kF32, from, lanes);
          const F32 key = hn::IfThenElse(hn::Or(x == best, hn::IsNaN(x)), countdown,
                                         splat(LargestNumber::kIdentity));
          countdown = countdown - splat(kRow ? kLanes : 1);
          return key;
        });
    store(round_to_int(hn::Neg(first)), kI32, line.output, line.columns);
  });
}

}  // namespace ferrule::cpu::FERRULE_ISA
HWY_AFTER_NAMESPACE();
