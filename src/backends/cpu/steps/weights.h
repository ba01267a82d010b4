#pragma once

#include <span>
#include <vector>

#include "backends/cpu/kernels.h"
#include "backends/cpu/steps/word_matching.h"
#include "base/archive.h"
#include "graph/tensor.h"

// Filters [O, KH, KW, C / groups], rearranged for the kernels.
//
// An 8-bit weight less its zero point may need nine bits, and some instruction sets multiply fewer
// than eight exactly. So each word holds as much of its four weights as the WeightLimit allows, and
// the rare remainders become extra words. The sums are exact for any weights and any input.

namespace ferrule::cpu {

/// Of floats, or of integers that are within 255 of their zero point.
struct GemmWeights {
  /// A panel reads only the planes that its groups need: `depth` words from `first_depth` on, where
  /// word k is tap `k % taps` of plane `k / taps`.
  struct Panel {
    int64_t offset;
    int64_t first_output;
    int64_t outputs;
    int64_t first_depth;
    int64_t depth;

    bool operator==(const Panel&) const = default;
  };

  GemmWeights() = default;
  /// `may_copy` says that the input can be given in all kPairings, should they pay.
  GemmWeights(const Tensor& filter, int64_t groups, int64_t panel_width, WordOrder order,
              WeightLimit limit, bool may_copy = false);

  void members(Archive& archive) {
    archive(panels, sums, pairings, words_, steps_, corrections_, correction_bounds_);
  }
  bool fits(const TensorType& filter, int64_t groups, int64_t panel_width, WordOrder order,
            WeightLimit limit, bool may_copy = false) const;

  /// Points `args` at one of the panels, and those after it of the same depth. `offsets` are those
  /// of the whole depth.
  void select(const Panel& panel, const int64_t* offsets, GemmArgs& args) const {
    args.offsets = offsets + panel.first_depth;
    args.depth = panel.depth;
    args.weights = words_.data() + panel.offset;
    args.steps = steps_.empty() ? nullptr : &steps_[first_step(panel)];
    args.corrections = corrections_.data();
    if (!corrections_.empty()) args.correction_bounds = &correction_bounds_[panel.first_output];
  }

  Packed<Panel> panels;
  std::vector<int32_t> sums;  ///< Of each output channel's weights, for bytes.
  int64_t pairings = 1;       ///< How many offsets each word of the depth needs.

 private:
  /// A panel has a step for each of its words, and one more.
  int64_t first_step(const Panel& panel) const {
    return panel.offset / (kMatchedPanel * kWord) + (&panel - panels.data());
  }
  int64_t step_count() const { return words_.size() / (kMatchedPanel * kWord) + panels.size(); }
  template <class T>
  void pack_floats(const Tensor& filter, int64_t panel_width);
  void pack_bytes(const Tensor& filter, int64_t groups, int64_t panel_width, WordOrder order,
                  WeightLimit limit);
  bool steps_fit(const Panel& panel) const;

  Packed<std::byte> words_;
  Packed<uint16_t> steps_;
  Packed<Correction> corrections_;
  std::vector<int32_t> correction_bounds_;
};

/// Moves as much of the weights in `rest`, whole pairs of them, to `taken` as `limit` allows: of
/// each pair, the first before the second. Returns whether any is left.
bool take_weights(std::span<int16_t> rest, int8_t* taken, WeightLimit limit);
bool any_left(std::span<const int16_t> rest);

/// Whether `bounds` cut a list of `items` into `parts`.
bool are_bounds(std::span<const int32_t> bounds, int64_t parts, int64_t items);

/// The weights of one output channel, less their zero point.
template <class Wide>
void read_centred(const Tensor& filter, int64_t channel, std::vector<Wide>& row);

/// Whether there is one sum for each output channel, which any zero point can multiply.
bool are_sums(std::span<const int32_t> sums, const TensorType& filter);

/// The integers of a filter of up to 16 bits, less their zero points.
std::vector<int32_t> centred_weights(const Tensor& filter);

/// The largest magnitude that one output channel's sum over bytes can reach.
int64_t largest_sum(const Tensor& filter, int64_t channel);

}  // namespace ferrule::cpu
