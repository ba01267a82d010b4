#include "backends/cpu/steps/word_matching.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <optional>

namespace ferrule::cpu {
namespace {

/// The most that the positive weights of a 16-bit sum may total, and the negative ones: 128 x 255
/// is the last such product that fits.
constexpr int16_t kRoom = 128;

using Shorts [[gnu::vector_size(16)]] = int16_t;
using Word [[gnu::vector_size(8)]] = int16_t;

/// What a word takes of that room, for each pair of each output.
struct Load {
  Shorts positive;
  Shorts negative;

  Load operator+(const Load& other) const {
    return {positive + other.positive, negative + other.negative};
  }
  /// Sixteen bits for each pair that takes too much.
  std::array<uint64_t, 2> over() const {
    return std::bit_cast<std::array<uint64_t, 2>>((positive > kRoom) | (negative > kRoom));
  }
  int excess() const { return std::popcount(over()[0]) + std::popcount(over()[1]); }
  bool fits() const { return (over()[0] | over()[1]) == 0; }
};

Word word_at(const int16_t* weights) {
  Word word;
  std::memcpy(&word, weights, sizeof word);
  return word;
}

/// For each of kPairings. The rows of the panel are `stride` apart.
std::array<Load, kPairings> loads_of(const int16_t* word, int64_t stride) {
  const auto zipped = [&](int64_t output) {
    return __builtin_shufflevector(word_at(word + output * stride),
                                   word_at(word + (output + 1) * stride), 0, 4, 1, 5, 2, 6, 3, 7);
  };
  const Shorts upper = zipped(0);
  const Shorts lower = zipped(2);
  // Each half of these is one channel of all the outputs.
  const Shorts c01 = __builtin_shufflevector(upper, lower, 0, 1, 8, 9, 2, 3, 10, 11);
  const Shorts c23 = __builtin_shufflevector(upper, lower, 4, 5, 12, 13, 6, 7, 14, 15);
  const auto load = [](Shorts first, Shorts second) {
    const Shorts positive = (first > 0 ? first : 0) + (second > 0 ? second : 0);
    return Load{positive, positive - first - second};
  };
  return {load(__builtin_shufflevector(c01, c23, 0, 1, 2, 3, 8, 9, 10, 11),
               __builtin_shufflevector(c01, c23, 4, 5, 6, 7, 12, 13, 14, 15)),
          load(c01, c23), load(c01, __builtin_shufflevector(c23, c23, 4, 5, 6, 7, 0, 1, 2, 3))};
}

/// A word in its safe pairings, as steps.
struct Candidate {
  std::array<Load, kPairings> loads;
  std::array<uint16_t, kPairings> steps;
  size_t count = 0;

  std::optional<std::array<uint16_t, 2>> meet(const Candidate& other) const {
    for (size_t i = 0; i < count; ++i) {
      for (size_t j = 0; j < other.count; ++j) {
        if ((loads[i] + other.loads[j]).fits()) return {{steps[i], other.steps[j]}};
      }
    }
    return {};
  }
};

/// Whether int8 holds every weight of the word. Those below -128 are never safe anyway.
bool are_bytes(const int16_t* word, int64_t stride) {
  Word over{};
  for (int64_t output = 0; output < kMatchedPanel; ++output)
    over |= word_at(word + output * stride) > INT8_MAX;
  return std::bit_cast<uint64_t>(over) == 0;
}

/// Writes the words of safe `steps`.
void put_words(std::span<const int16_t> weights, int64_t pairings, std::span<const uint16_t> steps,
               std::byte* words) {
  using Bytes [[gnu::vector_size(8)]] = int8_t;
  const int64_t stride = std::ssize(weights) / kMatchedPanel;
  for (const uint16_t step : steps) {
    const int64_t word = pairings == 1 ? step : step / kPairings;
    for (int64_t output = 0; output < kMatchedPanel; output += 2, words += sizeof(Bytes)) {
      const Word a = word_at(&weights[output * stride + word * kWord]);
      const Word b = word_at(&weights[(output + 1) * stride + word * kWord]);
      const std::array<Shorts, kPairings> ways{
          __builtin_shufflevector(a, b, 0, 1, 2, 3, 4, 5, 6, 7),
          __builtin_shufflevector(a, b, 0, 2, 1, 3, 4, 6, 5, 7),
          __builtin_shufflevector(a, b, 0, 3, 1, 2, 4, 7, 5, 6)};
      const Bytes bytes = __builtin_convertvector(ways[step - word * pairings], Bytes);
      std::memcpy(words, &bytes, sizeof bytes);
    }
  }
}

}  // namespace

bool has_unsafe_pairs(std::span<const int16_t> weights) {
  constexpr size_t kPairsPerUnsafe = 100;
  size_t unsafe = 0;
  for (size_t i = 0; i + 1 < weights.size(); i += 2)
    unsafe += std::abs(weights[i] + weights[i + 1]) > kRoom ? 1 : 0;
  return unsafe * kPairsPerUnsafe > weights.size() / 2;
}

std::array<int16_t, kWord> word_of_step(const int16_t* weights, int64_t pairings, uint16_t step) {
  const int16_t* word = weights + step / pairings * kWord;
  const auto& channels = kPairedChannels[step % pairings];
  return {word[channels[0]], word[channels[1]], word[channels[2]], word[channels[3]]};
}

int64_t match_words(std::span<const int16_t> weights, int64_t pairings, std::span<uint16_t> steps,
                    std::byte* words) {
  const int64_t depth = std::ssize(steps) - 1;
  // Words wait here for a partner. When it is full, the one that has waited longest gives up.
  std::array<Candidate, 8> waiting;
  size_t waiters = 0;
  auto paired = steps.begin() + 1;
  // From the end: the unsafe words, and before them those that found no partner.
  auto unsafe = steps.end();
  auto single = steps.end();
  for (int64_t k = 0; k < depth; ++k) {
    const std::array<Load, kPairings> loads = loads_of(&weights[k * kWord], depth * kWord);
    Candidate word;
    for (int64_t pairing = 0; pairing < pairings; ++pairing) {
      word.loads[word.count] = loads[pairing];
      word.steps[word.count] = static_cast<uint16_t>(k * pairings + pairing);
      word.count += loads[pairing].fits() ? 1 : 0;
    }
    if (word.count == 0 || !are_bytes(&weights[k * kWord], depth * kWord)) {
      const Load* least =
          std::ranges::min_element(loads.data(), loads.data() + pairings, {}, &Load::excess);
      *--single = static_cast<uint16_t>(k * pairings + (least - loads.data()));
      std::iter_swap(single, --unsafe);
      continue;
    }

    size_t partner = 0;
    std::optional<std::array<uint16_t, 2>> both;
    while (partner < waiters && !(both = waiting[partner].meet(word))) ++partner;
    if (both) {
      paired = std::ranges::copy(*both, paired).out;
    } else if (waiters == waiting.size()) {
      *--single = waiting[partner = 0].steps[0];
    }
    if (partner < waiters) std::shift_left(&waiting[partner], waiting.data() + waiters--, 1);
    if (!both) waiting[waiters++] = word;
  }
  for (size_t i = 0; i < waiters; ++i) *--single = waiting[i].steps[0];
  steps[0] = static_cast<uint16_t>(paired - steps.begin() - 1);
  put_words(weights, pairings, {steps.begin() + 1, unsafe}, words);
  return steps.end() - unsafe;
}

}  // namespace ferrule::cpu
