#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "plugins/ledger.h"
#include "plugins/options.h"
#include "plugins/tflite/abi.h"
#include "plugins/tflite/kernel.h"

namespace ferrule::delegate {

/// Any number of interpreters may use one, at once. Each gets threads of its own.
class Delegate : public std::enable_shared_from_this<Delegate> {
 public:
  /// The result lasts until `release`, and then for as long as any of its kernels.
  static TfLiteDelegate* create(const plugin::Settings& settings);
  static void release(TfLiteDelegate* delegate);

  explicit Delegate(plugin::Options options);

 private:
  /// What the subgraphs of one interpreter share. The host presents them one at a time.
  struct Interpreter {
    const void* identity = nullptr;
    int32_t recommended_threads = 0;
    std::vector<const host::Context*> subgraphs;
    std::shared_ptr<plugin::Ledger> ledger;
    SessionOptions session;
    bool has_kernels = false;  ///< Or had.
    int last_callee = 0;
  };

  host::Status prepare(host::Context& context);
  /// Gives the nodes for the host to replace, and leaves their kernels in `waiting_`.
  host::OwnedArray claim(host::Context& context);
  int join_interpreter(host::Context& context);

  TfLiteDelegate abi_{};
  std::shared_ptr<Delegate> self_;
  plugin::Options options_;
  std::shared_ptr<plugin::Log> log_ = std::make_shared<plugin::Log>();

  std::mutex mutex_;  ///< Held through `prepare`, for the next two.
  Interpreter latest_;
  std::map<int, std::unique_ptr<Kernel>> waiting_;  ///< By the first node that each replaces.
};

}  // namespace ferrule::delegate
