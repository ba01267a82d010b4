#pragma once

#include <cstdint>
#include <span>

#include "backends/cpu/kernels.h"

// `vpmaddubsw` is exact only for safe pairs of weights, and is quickest if the products of two
// words can also meet in 16 bits. Few words of a filter that was quantized by channel do as they
// lie. But a sum may be taken in any order, so each panel finds partners for its words; see
// WordOrder.

namespace ferrule::cpu {

/// The outputs of a panel that is matched.
inline constexpr int64_t kMatchedPanel = 4;

/// Whether so many pairs of `weights` are unsafe that other pairings are worth copies of the input.
bool has_unsafe_pairs(std::span<const int16_t> weights);

/// Orders the words of a panel, `weights` [output][word][channel], each in one of the first
/// `pairings` ways. Fills in `steps` as GemmArgs::steps, and writes the weights in that order to
/// `ordered`. Words that find no partner come last, and only they can still have unsafe pairs.
void match_words(std::span<const int16_t> weights, int64_t pairings, std::span<uint16_t> steps,
                 std::span<int16_t> ordered);

}  // namespace ferrule::cpu
