#include "plugins/tflite/delegate.h"

#include <algorithm>
#include <utility>

#include "api/call.h"
#include "plugins/claim.h"
#include "plugins/tflite/subgraph.h"

namespace ferrule::delegate {
namespace {

Delegate& owner_of(const TfLiteDelegate* delegate) {
  return *static_cast<Delegate*>(delegate->data);
}

}  // namespace

TfLiteDelegate* Delegate::create(const plugin::Settings& settings) {
  const auto delegate = std::make_shared<Delegate>(plugin::parse_options(settings));
  delegate->self_ = delegate;
  return &delegate->abi_;
}

void Delegate::release(TfLiteDelegate* delegate) {
  const std::shared_ptr<Delegate> self = std::move(owner_of(delegate).self_);
  if (self->latest_.ledger) self->latest_.ledger->announce();
}

Delegate::Delegate(plugin::Options options) : options_(std::move(options)) {
  abi_.data = this;
  abi_.prepare = [](auto* context, auto* delegate) { return owner_of(delegate).prepare(*context); };
  // Otherwise the host first prepares its own kernels, and refuses a graph with dynamic tensors.
  abi_.flags = host::kAllowDynamicTensors;
}

host::Status Delegate::prepare(host::Context& context) {
  host::Status status = host::Status::kOk;
  const auto body = [&] {
    const std::scoped_lock lock(mutex_);
    const host::OwnedArray nodes = claim(context);
    host::Registration registration = Kernel::registration();
    registration.init = [](host::Context*, const char* buffer, size_t) -> void* {
      const auto& partition = *reinterpret_cast<const host::Partition*>(buffer);
      auto& waiting = owner_of(partition.delegate).waiting_;
      const auto found = waiting.find(host::items(partition.nodes).front());
      return found != waiting.end() ? found->second.release() : nullptr;
    };
    status = context.replace_nodes(&context, registration, nodes.get(), &abi_);
    waiting_.clear();
  };
  // The graph is as it was, so the application can go on without Ferrule.
  if (api::call(body) != FERRULE_OK) plugin::log_last_error("TFLite keeps a whole graph");
  return status;
}

host::OwnedArray Delegate::claim(host::Context& context) {
  const int number = join_interpreter(context);
  const std::shared_ptr<plugin::Ledger>& ledger = latest_.ledger;
  ledger->forget(number);
  Subgraph graph(context, number);
  graph.enter_delegated(*ledger);

  std::vector<int> nodes;
  std::map<int, std::unique_ptr<Kernel>> kernels;
  for (const plugin::Claim& claim : plugin::claim(graph, latest_.session, ledger)) {
    kernels[graph.host_index(claim.nodes.front())] =
        std::make_unique<Kernel>(context, claim.partition, ledger, shared_from_this());
    for (const int node : claim.nodes) nodes.push_back(graph.host_index(node));
  }
  // Only when a kernel is prepared has the host shown all its subgraphs, but there may be no
  // kernel.
  latest_.has_kernels |= !nodes.empty();
  latest_.last_callee = std::max(latest_.last_callee, graph.last_callee());
  if (!latest_.has_kernels && number >= latest_.last_callee) ledger->announce();
  ledger->save();

  host::OwnedArray array = host::make_array(nodes);
  waiting_ = std::move(kernels);
  return array;
}

int Delegate::join_interpreter(host::Context& context) {
  // The ABI has no handle of an interpreter, but its subgraphs share this object.
  const void* identity = context.get_external_context(&context, host::kCpuBackendContext);
  const auto& known = latest_.subgraphs;
  // A new interpreter may have the addresses of one that is gone, whose kernels held the ledger.
  const bool gone =
      latest_.ledger.use_count() == 1 && (latest_.has_kernels || known.front() == &context);
  if (!latest_.ledger || gone || identity != latest_.identity ||
      context.recommended_threads != latest_.recommended_threads) {
    latest_ = {.identity = identity,
               .recommended_threads = context.recommended_threads,
               .ledger = std::make_shared<plugin::Ledger>(options_, log_, "TFLite"),
               .session = options_.on_new_pool(context.recommended_threads)};
  }
  const auto number = std::ranges::find(known, &context) - known.begin();
  if (number == std::ssize(known)) latest_.subgraphs.push_back(&context);
  return static_cast<int>(number);
}

}  // namespace ferrule::delegate
