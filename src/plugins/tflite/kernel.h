#pragma once

#include <memory>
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
  void prepare(host::Context& context);
  void invoke(host::Context& context);

  std::shared_ptr<plugin::Partition> partition_;
  std::shared_ptr<plugin::Ledger> ledger_;
  std::shared_ptr<const void> delegate_;
  std::vector<int32_t> input_types_;
};

}  // namespace ferrule::delegate
