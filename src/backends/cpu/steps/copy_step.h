#pragma once

#include <vector>

#include "backends/cpu/kernels.h"
#include "backends/cpu/loop_nest.h"

namespace ferrule::cpu {

/// Copies between any two views of one shape. This is every transpose, change of layout, strided
/// slice and broadcast that has to happen for real.
class CopyStep final : public Step {
 public:
  CopyStep(const Kernels& kernels, const View& from, const View& to);

  int64_t tasks() const override { return tasks_; }
  void run(int64_t task, const Workspace& workspace) const override;

  /// Does the whole copy, given where the two buffers are.
  void run_now(const std::byte* from, std::byte* to) const;

 private:
  /// A part of the copy that plain strides describe.
  struct Part {
    int64_t from_offset;
    int64_t to_offset;
    int64_t item_size;
    bool spare_channels;
    TiledNest nest;
  };

  void add(const View& from, const View& to, bool spare_channels);
  void add_strided(const View& from, const View& to, bool spare_channels);
  void run_task(int64_t task, const std::byte* from, std::byte* to) const;

  Kernel<CopyArgs> kernel_;
  BufferId from_;
  BufferId to_;
  std::vector<Part> parts_;
  int64_t tasks_ = 0;
};

}  // namespace ferrule::cpu
