#pragma once

#include <algorithm>
#include <cstring>
#include <vector>

#include "backends/cpu/kernels.h"
#include "graph/tensor.h"
#include "ops/window.h"

namespace ferrule::cpu {

/// Takes the stride out of a Slide. Split an axis into phases, each of every stride-th input; then
/// a tap reads one phase, and neighbouring outputs read neighbouring entries of it.
struct Phases {
  struct Tap {
    int64_t phase;
    int64_t shift;
  };

  Phases() = default;
  Phases(const Slide& slide, int64_t extent) : halo((slide.reach() - 1) / slide.stride) {
    for (int64_t tap = 0; tap < slide.size; ++tap) {
      const int64_t distance = tap * slide.dilation;
      const int64_t first = slide.source(0, 0) + distance % slide.stride;
      const int64_t phase = std::ranges::find(samplers, first, &Sampler::first) - samplers.begin();
      if (phase == std::ssize(samplers)) samplers.push_back({extent, first, slide.stride});
      taps.push_back({phase, distance / slide.stride});
    }
  }

  /// Instead gives each tap a copy of its own, so that nothing is shifted.
  static Phases one_per_tap(const Slide& slide, int64_t extent) {
    Phases phases;
    for (int64_t tap = 0; tap < slide.size; ++tap) {
      phases.samplers.push_back({extent, slide.source(0, tap), slide.stride});
      phases.taps.push_back({tap, 0});
    }
    return phases;
  }

  int64_t halo = 0;  ///< The largest shift.
  std::vector<Sampler> samplers;
  std::vector<Tap> taps;
};

/// The word of a plane whose channels all hold the number `value`.
inline uint32_t word_of(const Element& element, double value) {
  const std::vector<double> values(kWord / size_of(element.dtype), value);
  uint32_t word = 0;
  std::memcpy(&word, Tensor::from_reals({element, {std::ssize(values)}}, values).data(), kWord);
  return word;
}

}  // namespace ferrule::cpu
