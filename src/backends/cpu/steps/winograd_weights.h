#pragma once

#include <array>
#include <span>
#include <vector>

#include "backends/cpu/kernels.h"
#include "base/archive.h"
#include "graph/tensor.h"

namespace ferrule::cpu {

/// Whether Winograd's algorithm is exact for a filter of bytes, whatever the input: its weights fit
/// int8 when centred, and no sum can reach 2^25.
struct WinogradProof {
  WinogradProof() = default;
  explicit WinogradProof(const Tensor& filter);

  void members(Archive& archive) { archive(holds); }
  static bool fits(const TensorType& /*filter*/) { return true; }

  bool holds = false;
};

/// Where the weights of one filter lie, for the kernels of one instruction set.
class WinogradLayout {
 public:
  WinogradLayout(const Kernels& set, const TensorType& filter, WinogradForm its_form,
                 bool keeps_transformed);

  /// What tells it from other layouts of the same filter.
  operator std::span<const int64_t>() const { return key_; }

  /// The depth of a row of points, for each phase of the columns.
  int64_t phase_depth(int64_t row) const { return words * form.phases_at(row); }
  /// The bytes of a transformed panel: from point to point of a row, and before a row.
  int64_t point_bytes(int64_t row) const;
  int64_t row_offset(int64_t row) const;
  /// The bytes of a panel, as it is kept.
  int64_t panel_bytes() const { return transformed ? row_offset(kPoints) : tap_bytes; }

  /// Writes a row of points from a panel of taps, and fetches a sixth of the next panel.
  void transform(const std::byte* taps, int64_t row, std::byte* to) const;

  const WinogradKernels& kernels;
  WinogradForm form;
  /// The weights are kept at the points, in up to eight times the memory. Otherwise each task
  /// transforms them again.
  bool transformed;
  int64_t lanes;
  int64_t panels;
  int64_t planes;     ///< Of the input.
  int64_t words;      ///< Of operands, that one pixel of the input becomes.
  int64_t tap_bytes;  ///< Of a panel before its transform.

 private:
  std::array<int64_t, 4> key_;
};

/// A filter of floats, or of bytes that have a WinogradProof.
struct WinogradWeights {
  WinogradWeights() = default;
  WinogradWeights(const Tensor& filter, const WinogradLayout& layout);

  void members(Archive& archive) { archive(panels, sums); }
  bool fits(const TensorType& filter, const WinogradLayout& layout) const;

  Packed<std::byte> panels;
  std::vector<int32_t> sums;  ///< Of each output channel's weights, for bytes.
};

}  // namespace ferrule::cpu
