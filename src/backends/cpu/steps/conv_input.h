#pragma once

#include <vector>

#include "backends/cpu/steps/phases.h"
#include "backends/cpu/steps/tile.h"

namespace ferrule::cpu {

/// Presents the input of a convolution to a GEMM, which takes the output's pixels as one line.
///
/// Each task packs what it needs into slabs, already padded and with the strides taken out, so that
/// every tap is a fixed offset from the output pixel and there is no border to test. If rows are
/// whole vectors, a plane needs one slab for each phase, and the GEMM skips the gaps between rows.
/// If not, it gets a slab for each column of the window too, exactly as wide as the output, so that
/// vectors can run from one row into the next. A pointwise convolution reads its input in place,
/// or gathers its runs if they are deep and read often.
class ConvInput {
 public:
  /// For an image whose rows are adjoining words, and a GEMM that reads `lanes` pixels at once.
  ConvInput(const Kernels& kernels, const View& image, const Window& window, int64_t lanes);

  const View& view() const { return view_; }
  int64_t lanes() const { return lanes_; }
  /// A run of n pixels packs about `(n + halo()) * bytes_per_pixel()`.
  int64_t halo() const { return rows_.halo * width_; }
  int64_t bytes_per_pixel() const { return planes() * slabs() * kWord; }

  bool pointwise() const { return pointwise_; }

  /// Lays out the slabs for runs of up to `pixels`, each read by so many `panels`; a pointwise
  /// input in so many `pairings`. Comes before the functions below.
  void reserve(int64_t pixels, int64_t panels, int64_t pairings = 1);
  int64_t scratch_bytes() const;

  /// Packs the input of `tile` if it has to, and gives the arguments that say where it is.
  GemmArgs prepare(const Tile& tile, uint32_t padding, const Workspace& workspace) const;

 private:
  int64_t planes() const { return view_.shape[3]; }
  int64_t slabs() const { return std::ssize(rows_.samplers) * std::ssize(columns_.samplers); }
  /// The word of a slab's grid at which the taps of an output pixel start.
  int64_t place(int64_t pixel) const { return pixel / width_ * pitch_ + pixel % width_; }
  /// How many words further the last tap lies.
  int64_t reach() const { return rows_.halo * pitch_ + columns_.halo; }

  const Kernels& kernels_;
  int64_t lanes_;
  View view_;       ///< With a plane as one channel.
  bool pointwise_;  ///< And the image is one row.
  bool in_place_ = false;
  int64_t width_;
  Phases rows_;
  Phases columns_;
  int64_t pitch_;
  int64_t pairings_ = 1;
  int64_t slab_bytes_ = 0;
  std::vector<int64_t> packed_offsets_;
  std::vector<int64_t> in_place_offsets_;
};

}  // namespace ferrule::cpu
