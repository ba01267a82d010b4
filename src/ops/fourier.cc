#include "ops/fourier.h"

#include <algorithm>
#include <bit>
#include <complex>
#include <numbers>

#include "ops/common.h"

namespace ferrule {
namespace {

using Complex = std::complex<double>;
using Signal = std::vector<Complex>;

/// exp(-2 pi i * numerator / denominator).
Complex turn(size_t numerator, size_t denominator) {
  const double share =
      static_cast<double>(numerator % denominator) / static_cast<double>(denominator);
  return std::polar(1.0, -2 * std::numbers::pi * share);
}

/// The forward transform for one length. Any but a power of two becomes a convolution with a chirp
/// (Bluestein's algorithm), which is done with transforms of a power of two.
class Transform {
 public:
  explicit Transform(size_t length)
      : padded_(std::has_single_bit(length) ? length : std::bit_ceil(2 * length)) {
    for (size_t i = 0; i < padded_ / 2; ++i) twiddles_.push_back(turn(i, padded_));
    if (padded_ == length) return;
    filter_.resize(padded_);
    for (size_t i = 0; i < length; ++i) {
      chirp_.push_back(turn(i * i, 2 * length));
      filter_[i] = filter_[(padded_ - i) % padded_] =
          std::conj(chirp_[i]) / static_cast<double>(padded_);
    }
    butterflies(filter_);
  }

  void operator()(Signal& x) {
    if (chirp_.empty()) return butterflies(x);
    std::ranges::transform(x, chirp_, x.begin(), std::multiplies{});
    x.resize(padded_);
    butterflies(x);
    // Conjugating before and after makes the second transform an inverse one.
    for (size_t i = 0; i < padded_; ++i) x[i] = std::conj(x[i] * filter_[i]);
    butterflies(x);
    x.resize(chirp_.size());
    for (size_t i = 0; i < x.size(); ++i) x[i] = std::conj(x[i]) * chirp_[i];
  }

 private:
  /// Stockham's form, which needs no reordering.
  void butterflies(Signal& x) {
    const size_t half = padded_ / 2;
    scratch_.resize(padded_);
    for (size_t run = 1; run < padded_; run *= 2, x.swap(scratch_)) {
      for (size_t start = 0; start < half; start += run) {
        for (size_t i = start; i < start + run; ++i) {
          scratch_[start + i] = x[i] + x[i + half];
          scratch_[start + i + run] = (x[i] - x[i + half]) * twiddles_[start];
        }
      }
    }
  }

  size_t padded_;
  Signal twiddles_;
  Signal chirp_;
  Signal filter_;
  Signal scratch_;
};

}  // namespace

TensorType Fourier::infer(Types inputs) const {
  require_inputs(inputs, 1);
  require(inputs[0].rank() >= 2 && inputs[0].shape.back() == 2,
          "the shape {} is not that of a complex signal", to_string(inputs[0].shape));
  return {{}, inputs[0].shape};
}

Tensor Fourier::evaluate(Tensors inputs, const TensorType& result) const {
  const auto length = static_cast<size_t>(result.shape[result.rank() - 2]);
  // The inverse is the forward transform with the two parts swapped, before and after.
  const size_t real = inverse ? 1 : 0;
  const double scale = inverse ? 1 / static_cast<double>(length) : 1;
  std::vector<double> values = inputs[0].reals();
  Transform transform(length);
  Signal signal(length);
  for (size_t start = 0; start < values.size(); start += 2 * length) {
    double* pairs = &values[start];
    for (size_t i = 0; i < length; ++i) signal[i] = {pairs[2 * i + real], pairs[2 * i + 1 - real]};
    transform(signal);
    for (size_t i = 0; i < length; ++i) {
      pairs[2 * i + real] = signal[i].real() * scale;
      pairs[2 * i + 1 - real] = signal[i].imag() * scale;
    }
  }
  return Tensor::from_reals(result, values);
}

}  // namespace ferrule
