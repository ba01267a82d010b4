#pragma once

#include <array>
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
/// `pairings` ways, and fills in `steps` as GemmArgs::steps. Writes the `words` in that order, but
/// for those that are safe in no pairing: it returns how many they are, and puts their steps last.
int64_t match_words(std::span<const int16_t> weights, int64_t pairings, std::span<uint16_t> steps,
                    std::byte* words);

/// The weights of one output, [word][channel], that a step stands for.
std::array<int16_t, kWord> word_of_step(const int16_t* weights, int64_t pairings, uint16_t step);

}  // namespace ferrule::cpu
