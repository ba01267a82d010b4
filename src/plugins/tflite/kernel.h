#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "plugins/ledger.h"
#include "plugins/partition.h"
#include "plugins/tflite/abi.h"

namespace ferrule::delegate {

/// What TFLite calls in place of the nodes of one partition.
class Kernel {
 public:
  /// `partition` is null if the nodes need no work. `delegate` is kept alive, since the host's node
  /// points to it and an application may let go of it first.
  Kernel(const host::Context& context, std::shared_ptr<plugin::Partition> partition,
         std::shared_ptr<plugin::Ledger> ledger, std::shared_ptr<const void> delegate);

  /// The functions of a kernel, but for `init`, which must give a Kernel from `new`.
  static host::Registration registration();

 private:
  class CallTensors;

  void prepare(host::Context& context);
  void invoke(host::Context& context);
  void restore_memory(host::Context& context);

  std::shared_ptr<plugin::Partition> partition_;
  std::shared_ptr<plugin::Ledger> ledger_;
  std::shared_ptr<const void> delegate_;
  std::vector<int32_t> input_types_;
  /// Python refuses to read an empty tensor that has memory, which the host gives every dynamic
  /// one. So that is taken off such outputs, and kept here by tensor until the next call.
  std::vector<std::pair<int, void*>> hidden_memory_;
};

}  // namespace ferrule::delegate
