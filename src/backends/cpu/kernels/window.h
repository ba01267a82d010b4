#pragma once

#include "backends/cpu/kernels/finish.h"

HWY_BEFORE_NAMESPACE();
namespace ferrule::cpu::FERRULE_ISA {

template <class T>
struct Maximum {
  static constexpr hn::ScalableTag<T> kTag{};
  using V = hn::Vec<hn::ScalableTag<T>>;

  Maximum(const WindowArgs& /*args*/, int64_t /*plane*/) {}
  static HWY_INLINE V start() {
    if constexpr (hwy::IsFloat<T>()) return hn::Neg(hn::Inf(kTag));
    return hn::Set(kTag, hwy::LowestValue<T>());
  }
  static HWY_INLINE V padded(I32 words, I32 inside) {
    return hn::BitCast(kTag, hn::IfVecThenElse(inside, words, hn::BitCast(kI32, start())));
  }
  HWY_INLINE V add(V largest, V x, int64_t /*tap*/) const { return hn::Max(x, largest); }
  HWY_INLINE void end(V* /*largest*/, const Finish& /*finish*/) const {}
};

HWY_INLINE bool is_row(const WindowArgs& args, int64_t y) {
  return static_cast<uint64_t>(y) < static_cast<uint64_t>(args.y.extent);
}

/// Row `y` of a plane, or else the padding.
HWY_INLINE const std::byte* row_of(const WindowArgs& args, const std::byte* plane, int64_t y) {
  return is_row(args, y) ? plane + y * args.input_row : args.padding_row;
}

/// Where in a row a tap starts to read for output `x`. Further out than this, all is padding alike.
HWY_INLINE int64_t column_of(const WindowArgs& args, int64_t x, int64_t tap) {
  const int64_t column = args.x.first + x * args.x.stride + tap * args.x.dilation;
  return least(most(column, -kWindowSpan), args.x.extent) * kWord;
}

/// A vector of every `kStride`th word. For a stride of 2, its first half is in the even lanes and
/// its second in the odd ones. 0 stands for any stride.
template <int kStride>
HWY_INLINE I32 sample(const WindowArgs& args, const std::byte* row, int64_t x, int64_t tap) {
  if constexpr (kStride == 0) {
    int32_t words[kLanes];
    for (int64_t i = 0; i < kLanes; ++i) words[i] = read_word(row + column_of(args, x + i, tap));
    return hn::LoadU(kI32, words);
  }
  const std::byte* first = row + column_of(args, x, tap);
  if constexpr (kStride == 1) return load(kI32, first);
  return hn::OddEven(load(kI32, first + kVectorBytes - kWord), load(kI32, first));
}

/// Puts the even groups of `kGroup` lanes before the odd ones.
template <int kGroup>
HWY_INLINE I32 unzip(I32 words) {
  int32_t order[kLanes];
  FERRULE_UNROLL
  for (int i = 0; i < kLanes; ++i) {
    const int place = i % (kLanes / 2);
    order[i] = (place / kGroup * 2 + i / (kLanes / 2)) * kGroup + place % kGroup;
  }
  return hn::TableLookupLanes(words, hn::SetTableIndices(kI32, order));
}

/// Where the vector of a row that would start at `x` does: the last overlaps the one before. A row
/// of less than one still gets a whole vector, which runs on into the next rows, so those come
/// later.
HWY_INLINE int64_t strip_start(int64_t x, int64_t width) {
  return least(x, most(width - kLanes, 0));
}

/// `kRows` rows of output at once, of those from `top` on. Where the window's height and stride are
/// known, as `kTapRows` and `kStrideY`, each input row is loaded once for all the outputs that need
/// it.
template <class Combine, int kRows, int kTapRows, int kStrideY, int kStrideX>
HWY_INLINE void slide_rows(const WindowArgs& args, int64_t plane, int64_t top) {
  constexpr int kInputs = kTapRows == 0 ? kRows : (kRows - 1) * kStrideY + kTapRows;
  const Combine combine(args, plane);
  const std::byte* const input = args.input.data + plane * args.input.stride;
  std::byte* const output =
      args.output.data + plane * args.output.stride + top * args.width * kWord;
  const int64_t first = args.y.first + top * args.y.stride;
  const std::byte* rows[kInputs];
  if constexpr (kTapRows != 0) {
    FERRULE_UNROLL
    for (int y = 0; y < kInputs; ++y) rows[y] = row_of(args, input, first + y);
  }

  for (int64_t next = 0; next < args.width; next += kLanes) {
    const int64_t x = strip_start(next, args.width);
    typename hn::Vec<decltype(Combine::kTag)> totals[kRows];
    FERRULE_UNROLL
    for (auto& total : totals) total = Combine::start();

    for (int64_t tap_row = 0; tap_row < (kTapRows == 0 ? args.y.size : 1); ++tap_row) {
      if constexpr (kTapRows == 0) {
        FERRULE_UNROLL
        for (int y = 0; y < kRows; ++y)
          rows[y] = row_of(args, input, first + y * args.y.stride + tap_row * args.y.dilation);
      }
      int64_t column = 0;
      do {
        const I32 inside = sample<kStrideX>(args, args.inside, x, column);
        FERRULE_UNROLL
        for (int y = 0; y < kInputs; ++y) {
          const auto pixels = Combine::padded(sample<kStrideX>(args, rows[y], x, column), inside);
          if constexpr (kTapRows == 0) {
            totals[y] = combine.add(totals[y], pixels, tap_row * args.x.size + column);
          } else {
            FERRULE_UNROLL
            for (int tap = y % kStrideY; tap < kTapRows; tap += kStrideY) {
              const int row = (y - tap) / kStrideY;
              if (row < 0 || row >= kRows) continue;
              totals[row] = combine.add(totals[row], pixels, tap * args.x.size + column);
            }
          }
        }
      } while (++column < args.x.size);
    }

    combine.end(totals, args.finish);
    if (args.shared) {
      FERRULE_UNROLL
      for (int row = 0; row < kRows; ++row)
        prefetch<true>(address_of(output) + args.output.stride + (row * args.width + x) * kWord);
    }
    I32 words[kRows];
    FERRULE_UNROLL
    for (int row = 0; row < kRows; ++row) {
      words[row] = hn::BitCast(kI32, totals[row]);
      if constexpr (kStrideX == 2) words[row] = unzip<1>(words[row]);
    }
    const int64_t rows_left = args.height - top;
    store_tile<kRows, 1>(words, {output + x * kWord, args.width * kWord}, rows_left,
                         rows_left * args.width - x, args.width);
  }
}

template <class Combine, int kRows, int kTapRows, int kStrideY, int kStrideX>
HWY_NOINLINE void slide_planes(const WindowArgs args) {
  for (int64_t plane = 0; plane < args.planes; ++plane) {
    for (int64_t top = 0; top < args.height; top += kRows)
      slide_rows<Combine, kRows, kTapRows, kStrideY, kStrideX>(args, plane, top);
  }
}

/// For any window.
template <class Combine>
void slide(const WindowArgs& args) {
  if (args.x.stride > 2) return slide_planes<Combine, 1, 0, 0, 0>(args);
  if (args.x.stride == 2) return slide_planes<Combine, 4, 0, 0, 2>(args);
  args.height > 1 ? slide_planes<Combine, 4, 0, 0, 1>(args)
                  : slide_planes<Combine, 1, 0, 0, 1>(args);
}

/// Whether the window has so many adjoining rows, and this stride along both axes.
HWY_INLINE bool has_form(const WindowArgs& args, int64_t rows, int64_t stride) {
  return args.y.size == rows && args.y.dilation == 1 && args.y.stride == stride &&
         args.x.stride == stride;
}

/// For a stride of 2. Taller blocks hide more latency, and share more rows.
template <class Combine, int kTapRows>
HWY_INLINE void slide_halving(const WindowArgs& args) {
  if (args.height % kWindowRows == 0)
    return slide_planes<Combine, kWindowRows, kTapRows, 2, 2>(args);
  slide_planes<Combine, 4, kTapRows, 2, 2>(args);
}

template <class T>
void max_pool(const WindowArgs& args) {
  if constexpr (kRealVectors) {
    if (has_form(args, 2, 2)) return slide_planes<Maximum<T>, 4, 2, 2, 2>(args);
    if (has_form(args, 3, 2)) return slide_planes<Maximum<T>, 4, 3, 2, 2>(args);
    if (has_form(args, 5, 1)) return slide_planes<Maximum<T>, 4, 5, 1, 1>(args);
  }
  slide<Maximum<T>>(args);
}

}  // namespace ferrule::cpu::FERRULE_ISA
HWY_AFTER_NAMESPACE();
