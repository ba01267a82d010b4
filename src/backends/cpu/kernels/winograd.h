#pragma once

#include "backends/cpu/kernels/blocks.h"
#include "backends/cpu/kernels/finish.h"
#include "backends/cpu/kernels/winograd_transforms.h"

HWY_BEFORE_NAMESPACE();
namespace ferrule::cpu::FERRULE_ISA {

// The four kernels of WinogradKernels.

inline constexpr int64_t kWinogradPanel = kChannelVectors * kLanes;
inline constexpr int64_t kPanelBytes = kChannelVectors * kVectorBytes;

/// The bytes of operands that one byte of an image or of stored weights becomes.
template <class Domain>
inline constexpr int64_t kWidening = hwy::IsSame<Domain, FloatDomain>() ? 1 : 2;

HWY_INLINE void fill_words(std::byte* to, int64_t count, uint32_t word) {
  for (int64_t i = 0; i < count; i += kLanes)
    store(hn::Set(kI32, static_cast<int32_t>(word)), kI32, to + i * kWord);
}

/// Writes `columns` of six rows of the chunk's planes, with their padding, as pixel after pixel.
HWY_INLINE void gather_band(const WinogradInputArgs& args, Rows chunk, int64_t planes, int64_t top,
                            int64_t left, int64_t columns, Rows band) {
  const int64_t begin = least(most(-left, 0), columns);
  const int64_t end = most(least(args.width - left, columns), begin);
  for (int64_t i = 0; i < kPoints; ++i, band.data += band.stride) {
    const int64_t y = top + i * args.form.stride;
    if (y < 0 || y >= args.height || begin == end) {
      fill_words(band.data, columns * planes, args.padding);
      continue;
    }
    fill_words(band.data, begin * planes, args.padding);
    interleave_planes({chunk.data + y * args.image_row + (left + begin) * kWord, chunk.stride},
                      planes, end - begin, band.data + begin * planes * kWord);
    fill_words(band.data + end * planes * kWord, (columns - end) * planes, args.padding);
  }
}

template <class Domain>
HWY_INLINE void transform_columns(Rows band, int64_t bytes, Rows result) {
  using V = hn::Vec<decltype(Domain::kOperands)>;
  for (int64_t at = 0; at < bytes; at += kVectorBytes / kWidening<Domain>) {
    V d[kPoints];
    V v[kPoints];
    FERRULE_UNROLL
    for (int i = 0; i < kPoints; ++i) d[i] = Domain::pixels(band.data + i * band.stride + at);
    transform_pixels<Domain>(d, v);
    FERRULE_UNROLL
    for (int i = 0; i < kPoints; ++i)
      store(v[i], Domain::kOperands, result.data + i * result.stride + at * kWidening<Domain>);
  }
}

/// One row of points, for `tiles`. A group is the `bytes` of all the phases of a column; the points
/// at infinity take only its first `full_bytes`, and `infinite` is their place.
template <class Domain>
HWY_INLINE void transform_row(const std::byte* groups, int64_t bytes, int64_t full_bytes,
                              int64_t step, int64_t tiles, Operands finite, std::byte* infinite) {
  using V = hn::Vec<decltype(Domain::kOperands)>;
  for (int64_t tile = 0; tile < tiles; ++tile, groups += step * bytes) {
    for (int64_t at = 0; at < bytes; at += kVectorBytes) {
      V d[kPoints];
      V v[kPoints];
      FERRULE_UNROLL
      for (int j = 0; j < kPoints; ++j) d[j] = load(Domain::kOperands, groups + j * bytes + at);
      transform_pixels<Domain>(d, v);
      const int64_t place = tile * finite.tile_stride + at;
      FERRULE_UNROLL
      for (int j = 0; j < kInfinity; ++j)
        store(v[j], Domain::kOperands, finite.data + j * finite.point_stride + place);
      if (at < full_bytes) store(v[kInfinity], Domain::kOperands, infinite + place);
    }
  }
}

template <class Domain>
HWY_FLATTEN void winograd_input(const WinogradInputArgs& shared) {
  const WinogradInputArgs args = shared;
  const auto [stride, full_phases, taps] = args.form;
  const int64_t side = args.form.side();
  constexpr int64_t kChunk = kChunkBytes / kWord / kWidening<Domain>;
  const Rows band{args.scratch, kBandRowBytes + kScratchSlack / 2};
  // Floats are transformed in place.
  const Rows columns{band.data + (kWidening<Domain> - 1) * kPoints * band.stride, band.stride};

  for (int64_t first = 0; first < args.planes; first += kChunk) {
    const int64_t planes = least(kChunk, args.planes - first);
    const Rows chunk{args.image.data + first * args.image.stride, args.image.stride};
    const int64_t pixel_bytes = planes * kWord * kWidening<Domain>;
    const int64_t together = (kBandRowBytes / (stride * pixel_bytes) - (taps - 1)) / side;
    for (int64_t tile = 0; tile < args.tiles; tile += together) {
      const int64_t tiles = least(together, args.tiles - tile);
      const int64_t width = (tiles * side + taps - 1) * stride;
      for (int64_t phase = 0; phase < stride; ++phase) {
        gather_band(args, chunk, planes, args.top + phase, args.left + tile * side * stride, width,
                    band);
        transform_columns<Domain>(band, width * planes * kWord, columns);
        for (int64_t i = 0; i < (phase < full_phases ? kPoints : kInfinity); ++i) {
          const int64_t earlier =
              first * kWord * kWidening<Domain> * args.form.phases_at(i) + phase * pixel_bytes;
          Operands row = args.operands;
          row.data += i * kPoints * row.point_stride + tile * row.tile_stride;
          std::byte* infinite = row.data + kInfinity * row.point_stride + earlier * full_phases;
          row.data += earlier * stride;
          transform_row<Domain>(columns.data + i * columns.stride, stride * pixel_bytes,
                                full_phases * pixel_bytes, side, tiles, row, infinite);
        }
      }
    }
  }
}

/// `words` of depth of one phase, which has `rows` x `kColumns` taps. Moves all the cursors on.
template <class Domain, int kTaps, int kColumns>
HWY_INLINE void transform_phase(int64_t row, int64_t rows, int64_t words, const std::byte*& stored,
                                uintptr_t& upcoming, std::byte*& finite, int64_t point_stride,
                                std::byte*& infinite) {
  using V = hn::Vec<decltype(Domain::kOperands)>;
  constexpr int64_t kStoredBytes = kVectorBytes / kWidening<Domain>;
  // The first and last points see one row of taps.
  const int64_t first = row == kInfinity ? kTaps - 1 : 0;
  const int64_t end = row == 0 ? 1 : rows;
  V factors[kTaps];
  FERRULE_UNROLL
  for (int a = 0; a < kTaps; ++a) {
    const auto factor =
        tap_factor<Domain>(static_cast<int>(row), static_cast<int>(first) + a, kTaps);
    factors[a] = hn::Set(Domain::kOperands, static_cast<hn::TFromV<V>>(factor));
  }
  for (int64_t vector = 0; vector < words * kChannelVectors; ++vector) {
    V g[kTaps];
    g[kTaps - 1] = hn::Zero(Domain::kOperands);
    FERRULE_UNROLL
    for (int a = 0; a < kTaps; ++a) {
      if (a > 0 && first + a >= end) break;
      FERRULE_UNROLL
      for (int b = 0; b < kColumns; ++b) {
        const V tap = Domain::weights(stored + ((first + a) * kColumns + b) * kStoredBytes);
        g[b] = a == 0 ? tap * factors[a] : g[b] + tap * factors[a];
      }
    }
    V u[kPoints];
    transform_taps<Domain>(g, u);
    FERRULE_UNROLL
    for (int j = 0; j < kInfinity; ++j) store(u[j], Domain::kOperands, finite + j * point_stride);
    if constexpr (kColumns == kTaps) {
      store(u[kInfinity], Domain::kOperands, infinite);
      infinite += kVectorBytes;
    }
    finite += kVectorBytes;
    stored += rows * kColumns * kStoredBytes;
    prefetch(upcoming);
    upcoming += rows * kColumns * kStoredBytes / kPoints;
  }
}

template <class Domain, int kTaps>
HWY_NOINLINE void transform_weights(const WinogradWeightArgs args) {
  const auto [stride, full_phases, taps] = args.form;
  constexpr int64_t kChunk = kChunkBytes / kWord;
  const std::byte* stored = args.stored;
  uintptr_t upcoming = args.upcoming;
  std::byte* finite = args.points.data;
  std::byte* infinite = finite + kInfinity * args.points.stride;
  for (int64_t first = 0; first < args.words; first += kChunk) {
    const int64_t words = least(kChunk, args.words - first);
    for (int64_t y = 0; y < stride; ++y) {
      const int64_t rows = y < full_phases ? kTaps : kTaps - 1;
      if (args.row == kInfinity && rows < kTaps) {
        stored +=
            words * rows * (stride * (kTaps - 1) + full_phases) * kPanelBytes / kWidening<Domain>;
        continue;
      }
      transform_phase<Domain, kTaps, kTaps>(args.row, rows, words * full_phases, stored, upcoming,
                                            finite, args.points.stride, infinite);
      transform_phase<Domain, kTaps, kTaps - 1>(args.row, rows, words * (stride - full_phases),
                                                stored, upcoming, finite, args.points.stride,
                                                infinite);
    }
  }
}

template <class Domain, int kRows>
HWY_INLINE void multiply_tiles(const std::byte* weights, Rows tiles, int64_t depth, std::byte* to) {
  using Products = typename Domain::Products;
  typename Products::Sum sums[kRows][kChannelVectors];
  FERRULE_UNROLL
  for (int i = 0; i < kRows * kChannelVectors; ++i)
    sums[i / kChannelVectors][i % kChannelVectors] = Products::zero();
  add_rows<Products>(sums, weights, tiles, depth);
  FERRULE_UNROLL
  for (int i = 0; i < kRows * kChannelVectors; ++i) {
    store(hn::BitCast(kI32, sums[i / kChannelVectors][i % kChannelVectors]), kI32,
          to + i * kVectorBytes);
  }
}

/// One point of `count` tiles, in `blocks` of nearly equal size, none of more than `kRows`.
template <class Domain, int kRows = kTileRows>
HWY_NOINLINE void multiply_point(const std::byte* weights, Rows tiles, int64_t depth, int64_t count,
                                 int64_t blocks, std::byte* to) {
  for (; blocks > 0 && count > blocks * (kRows - 1); --blocks, count -= kRows) {
    multiply_tiles<Domain, kRows>(weights, tiles, depth, to);
    tiles.data += kRows * tiles.stride;
    to += kRows * kPanelBytes;
  }
  if constexpr (kRows > 1) {
    if (blocks > 0) multiply_point<Domain, kRows - 1>(weights, tiles, depth, count, blocks, to);
  }
}

template <class Domain, int kSide>
HWY_NOINLINE void transform_row_sums(Rows sums, int64_t tiles, std::byte* to) {
  using V = hn::Vec<decltype(Domain::kSums)>;
  for (int64_t tile = 0; tile < tiles;
       ++tile, sums.data += kPanelBytes, to += kSide * kPanelBytes) {
    FERRULE_UNROLL
    for (int64_t at = 0; at < kPanelBytes; at += kVectorBytes) {
      V m[kPoints];
      V y[kSide];
      FERRULE_UNROLL
      for (int j = 0; j < kPoints; ++j)
        m[j] = load(Domain::kSums, sums.data + j * sums.stride + at);
      transform_sums<Domain>(m, y);
      FERRULE_UNROLL
      for (int x = 0; x < kSide; ++x) store(y[x], Domain::kSums, to + x * kPanelBytes + at);
    }
  }
}

/// Four pixels of one row, with the channels from `channel` on in the lanes.
HWY_INLINE void emit_pixels(F32 (&sums)[kBlockWords], const WinogradOutputArgs& args,
                            int64_t channel, std::byte* to) {
  const F32 bias = load(kF32, args.finish.bias + channel);
  finish_floats(
      sums, [&](int /*pixel*/) HWY_ATTR { return bias; }, args.finish);
  transpose_words(kF32, sums);
  FERRULE_UNROLL
  for (int c = 0; c < kBlockWords; ++c) {
    store_blocks(sums[c], kF32, to + (channel + c) * args.output.stride,
                 kBlockWords * args.output.stride, (args.planes - channel - c + 3) >> 2);
  }
}

HWY_INLINE void emit_pixels(hn::Vec<hn::ScalableTag<uint32_t>> (&sums)[kBlockWords],
                            const WinogradOutputArgs& args, int64_t channel, std::byte* to) {
  const Finish& finish = args.finish;
  const auto at = [&](int x) HWY_ATTR {
    return requantize(IntegerDomain::unscaled(sums[x]) + load(kI32, finish.initial + channel),
                      load(kF32, finish.scale + channel), load(kF32, finish.bias + channel));
  };
  const int64_t plane = channel / kWord;
  store_blocks(hn::BitCast(kI32, finish_bytes(at(0), at(1), at(2), at(3), finish)), kI32,
               to + plane * args.output.stride, args.output.stride, args.planes - plane);
}

template <class Domain, int kSide>
HWY_NOINLINE HWY_FLATTEN void transform_column_sums(const WinogradOutputArgs args) {
  using V = hn::Vec<decltype(Domain::kSums)>;
  const int64_t channels =
      args.planes * kWord / static_cast<int64_t>(sizeof(typename Domain::Stored));
  for (int64_t channel = 0; channel < channels; channel += kLanes) {
    for_each_block(args.width, kBlockWords, [&](int64_t left) HWY_ATTR {
      V rows[kSide][kBlockWords];
      FERRULE_UNROLL
      for (int x = 0; x < kBlockWords; ++x) {
        const std::byte* column = args.sums.data + (left + x) * kPanelBytes + channel * kWord;
        V m[kPoints];
        V y[kSide];
        FERRULE_UNROLL
        for (int i = 0; i < kPoints; ++i) m[i] = load(Domain::kSums, column + i * args.sums.stride);
        transform_sums<Domain>(m, y);
        FERRULE_UNROLL
        for (int row = 0; row < kSide; ++row) rows[row][x] = y[row];
      }
      FERRULE_UNROLL
      for (int row = 0; row < kSide; ++row) {
        if (row >= args.height) break;
        emit_pixels(rows[row], args, channel,
                    args.output.data + row * args.output_row + left * kWord);
      }
    });
  }
}

template <int kCount>
struct Taps {
  static constexpr int kTaps = kCount;
  static constexpr int kSide = kPoints + 1 - kCount;
};

/// Calls `body` with the Taps of that many.
template <class Domain, class Body>
HWY_INLINE void with_taps(int64_t taps, Body body) {
  if constexpr (hwy::IsSame<Domain, FloatDomain>()) {
    if (taps == 4) return body(Taps<4>());
  }
  taps == 3 ? body(Taps<3>()) : body(Taps<2>());
}

template <class Domain>
void winograd_weights(const WinogradWeightArgs& args) {
  with_taps<Domain>(args.form.taps,
                    [&](auto taps) { transform_weights<Domain, taps.kTaps>(args); });
}

template <class Domain>
void winograd_products(const WinogradProductArgs& args) {
  const int64_t blocks = (args.tiles + kTileRows - 1) / kTileRows;
  for (int64_t j = 0; j < kPoints; ++j) {
    multiply_point<Domain>(
        args.weights + j * args.weight_stride,
        {args.operands.data + j * args.operands.point_stride, args.operands.tile_stride},
        args.phase_depth * args.form.phases_at(j), args.tiles, blocks,
        args.scratch.data + j * args.scratch.stride);
  }
  with_taps<Domain>(args.form.taps, [&](auto taps) {
    transform_row_sums<Domain, taps.kSide>(args.scratch, args.tiles, args.sums);
  });
}

template <class Domain>
void winograd_output(const WinogradOutputArgs& args) {
  with_taps<Domain>(args.form.taps,
                    [&](auto taps) { transform_column_sums<Domain, taps.kSide>(args); });
}

template <class Domain>
constexpr WinogradKernels winograd_kernels() {
  static_assert(kTilesTogether % kTileRows == 0);
  return {winograd_input<Domain>,  winograd_weights<Domain>, winograd_products<Domain>,
          winograd_output<Domain>, kWinogradPanel,           kTileRows,
          Domain::Products::kCost};
}

}  // namespace ferrule::cpu::FERRULE_ISA
HWY_AFTER_NAMESPACE();
