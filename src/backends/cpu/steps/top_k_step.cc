#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <utility>

#include "backends/cpu/loop_nest.h"
#include "backends/cpu/steps/steps.h"

namespace ferrule::cpu {
namespace {

constexpr int64_t kTopKTaskElements = 8 << 10;

/// Ranks lines of floats by one integer key each: the number above, and its index below.
class TopKStep final : public Step {
 public:
  TopKStep(const TopK& op, View input, View output)
      : op_(op), input_(std::move(input)), output_(std::move(output)), lines_(tile()) {}

  int64_t tasks() const override { return lines_.tasks(); }
  int64_t scratch_bytes() const override { return extent() * int64_t{sizeof(uint64_t)}; }

  void run(int64_t task, const Workspace& workspace) const override {
    const std::span keys(reinterpret_cast<uint64_t*>(workspace.scratch), extent());
    lines_.for_each_tile(task, [&](const Offsets& at, int64_t /*rows*/, int64_t /*columns*/) {
      rank(input_.data(workspace) + at[1], output_.data(workspace) + at[0], keys);
    });
  }

 private:
  int64_t extent() const { return input_.shape[op_.axis]; }

  TiledNest tile() const {
    std::array views{output_, input_};
    views[0].shape[op_.axis] = 1;
    return {nest(views), {}, {}, {1, kTopKTaskElements / extent()}};
  }

  /// Smaller is better.
  uint32_t key_of(float value) const {
    if (std::isnan(value)) return 0;
    const auto bits = std::bit_cast<uint32_t>((op_.smallest ? value : -value) + 0.0F);  // No -0.
    return bits >> 31 != 0 ? ~bits : bits | 1U << 31;
  }

  void rank(const std::byte* input, std::byte* output, std::span<uint64_t> keys) const {
    const uint32_t reversed = op_.prefer_last ? UINT32_MAX : 0;
    for (uint32_t i = 0; i < keys.size(); ++i, input += input_.strides[op_.axis]) {
      keys[i] = uint64_t{key_of(*reinterpret_cast<const float*>(input))} << 32 | (i ^ reversed);
    }
    const std::span best = keys.first(op_.count);
    if (best.size() * kFew < keys.size()) {
      std::ranges::partial_sort(keys, best.end());
    } else {
      std::ranges::nth_element(keys, best.end());
      std::ranges::sort(best);
    }
    for (const uint64_t key : best) {
      *reinterpret_cast<uint32_t*>(output) = static_cast<uint32_t>(key) ^ reversed;
      output += output_.strides[op_.axis];
    }
  }

  /// A heap is faster for less than one element in this many.
  static constexpr size_t kFew = 32;

  TopK op_;
  View input_;
  View output_;
  TiledNest lines_;
};

}  // namespace

void plan_top_k(Planner& planner, const TopK& op) {
  const View input = planner.input(0);
  if (op.count == 1 && !op.prefer_last && input.shape[op.axis] <= kMaxRanked) {
    return plan_arg_best(planner, op);
  }
  const View output = planner.allocate(Layout::dense(input.shape.size()), 0);
  planner.add_step(std::make_unique<TopKStep>(op, input, output), "top_k", output, {input});
}

}  // namespace ferrule::cpu
