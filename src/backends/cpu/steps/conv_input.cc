#include "backends/cpu/steps/conv_input.h"

#include <utility>

#include "base/arithmetic.h"

namespace ferrule::cpu {
namespace {

/// A pointwise convolution may as well see planes with adjoining rows as one long row.
View flattened(View image, const Window& window) {
  if (!window.pointwise() || image.strides[1] != image.shape[2] * kWord) return image;
  image.shape[2] *= std::exchange(image.shape[1], 1);
  image.strides[2] = kWord;
  return image;
}

}  // namespace

ConvInput::ConvInput(const Kernels& kernels, const View& image, const Window& window, int64_t lanes)
    : kernels_(kernels),
      lanes_(lanes),
      view_(flattened(image.grouped(), window)),
      pointwise_(window.pointwise() && view_.shape[1] == 1),
      width_(window.x.output_extent(view_.shape[2])),
      rows_(window.y, view_.shape[1]),
      columns_(width_ % kernels_.lanes == 0 ? Phases(window.x, view_.shape[2])
                                            : Phases::one_per_tap(window.x, view_.shape[2])),
      pitch_(width_ + round_up(columns_.halo, kernels_.lanes)) {}

void ConvInput::reserve(int64_t pixels, int64_t panels, int64_t pairings) {
  // So many planes, far apart, overflow the first-level cache and its TLB.
  constexpr int64_t kDeep = 192;
  constexpr int64_t kOften = 16;
  pairings_ = pairings;
  in_place_ = pointwise_ && pairings == 1 && (planes() < kDeep || panels < kOften);
  const int64_t words = pixels + ceil_div(pixels, width_) * (pitch_ - width_) + reach();
  // Packing may run on for a vector.
  slab_bytes_ = pointwise_
                    ? round_up(pixels, kernels_.lanes) * kWord
                    : spaced(checked_mul(round_up(words, kernels_.lanes) + kernels_.lanes, kWord));
  for (int64_t plane = 0; plane < planes() * pairings; ++plane) {
    if (in_place_) in_place_offsets_.push_back(plane * view_.strides[3]);
    for (const Phases::Tap& row : rows_.taps) {
      for (const Phases::Tap& column : columns_.taps) {
        const int64_t slab =
            plane * slabs() + row.phase * std::ssize(columns_.samplers) + column.phase;
        packed_offsets_.push_back(checked_mul(slab, slab_bytes_) +
                                  (row.shift * pitch_ + column.shift) * kWord);
      }
    }
  }
}

int64_t ConvInput::scratch_bytes() const {
  return checked_mul(planes() * pairings_ * slabs(), slab_bytes_);
}

GemmArgs ConvInput::prepare(const Tile& tile, uint32_t padding, const Workspace& workspace) const {
  std::byte* image = view_.data(workspace) + tile.image * view_.strides[0];
  if (in_place_ && tile.pixels % lanes_ == 0) {
    return {.input = image + tile.pixel * kWord, .offsets = in_place_offsets_.data()};
  }
  if (pointwise_) {
    const auto pack = pairings_ == 1 ? kernels_.pack_runs : kernels_.pack_pairings;
    pack({.input = image + tile.pixel * kWord,
          .output = workspace.scratch,
          .rows = {planes(), view_.strides[3], slab_bytes_},
          .columns = {tile.pixels}});
    return {.input = workspace.scratch, .offsets = packed_offsets_.data()};
  }

  PackArgs args{.source = {image, view_.strides[3]},
                .source_row = view_.strides[1],
                .target = {workspace.scratch, slabs() * slab_bytes_},
                .planes = planes(),
                .width = pitch_,
                .begin = place(tile.pixel),
                .end = place(tile.pixel + tile.pixels - 1) + reach() + 1,
                .padding = padding};
  for (const Sampler& row : rows_.samplers) {
    for (const Sampler& column : columns_.samplers) {
      args.y = row;
      args.x = column;
      kernels_.pack(args);
      args.target.data += slab_bytes_;
    }
  }
  return {.input = workspace.scratch,
          .row_left = width_ - tile.pixel % width_,
          .row_pixels = width_,
          .row_gap = (pitch_ - width_) * kWord,
          .offsets = packed_offsets_.data()};
}

}  // namespace ferrule::cpu
