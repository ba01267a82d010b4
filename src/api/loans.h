#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "ferrule/ferrule.h"
#include "graph/tensor.h"

/// Keeps a result alive while the caller has it. It may outlive its session.
struct ferrule_buffer {
  ferrule::Tensor tensor;
  std::atomic<int> holders = 1;  ///< The Lender, the caller, or both.
};

namespace ferrule::api {

/// Lends one output's results to the caller, and reuses the buffers that come back.
class Lender {
 public:
  /// Does whatever the next `lend` needs that may fail.
  void reserve();

  /// Points `output` at `result`, after releasing what it held.
  void lend(const Tensor& result, ferrule_tensor& output);

  struct LetGo {
    void operator()(ferrule_buffer* buffer) const;
  };

 private:
  std::vector<std::unique_ptr<ferrule_buffer, LetGo>> buffers_;  ///< The reserved one last.
};

}  // namespace ferrule::api
