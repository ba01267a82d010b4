#include "ops/window.h"

#include <algorithm>
#include <string_view>

#include "base/arithmetic.h"
#include "base/error.h"
#include "graph/shape.h"

namespace ferrule {
namespace {

void require_in_range(std::string_view what, int64_t value, int64_t least) {
  require(value >= least && value <= kMaxElements, "the {} {} is outside {} to {}", what, value,
          least, kMaxElements);
}

void validate(const Slide& slide, int64_t least_pad = 0) {
  require_in_range("window size", slide.size, 1);
  require_in_range("stride", slide.stride, 1);
  require_in_range("dilation", slide.dilation, 1);
  require_in_range("padding", slide.pad_before, least_pad);
  require_in_range("padding", slide.pad_after, least_pad);
}

}  // namespace

int64_t Slide::output_extent(int64_t input) const {
  validate(*this);
  const int64_t extent = pad_before + input + pad_after;
  require(input > 0 && extent >= reach(), "a window of {} does not fit an input of {}", reach(),
          input);
  return (extent - reach()) / stride + 1;
}

int64_t Slide::transposed_extent(int64_t input) const {
  validate(*this, -kMaxElements);
  const int64_t extent = inputs_for(input) - pad_before - pad_after;
  require(input > 0 && extent > 0, "the padding leaves nothing of an input of {}", input);
  return extent;
}

void Slide::pad_same(int64_t input, bool odd_after) {
  validate(*this);
  const int64_t total = std::max<int64_t>(inputs_for(ceil_div(input, stride)) - input, 0);
  pad_before = odd_after ? total / 2 : total - total / 2;
  pad_after = total - pad_before;
}

}  // namespace ferrule
