#include "plugins/ort/kernel.h"

#include <algorithm>
#include <set>
#include <utility>

namespace ferrule::provider {
namespace {

std::map<std::string, size_t, std::less<>> positions_of(
    const host::Api& api, const std::vector<const host::ValueInfo*>& values) {
  std::map<std::string, size_t, std::less<>> positions;
  for (size_t i = 0; i < values.size(); ++i) {
    positions[api.get<const char*>(api.value_name, values[i])] = i;
  }
  return positions;
}

size_t position_of(std::string_view name, const std::map<std::string, size_t, std::less<>>& all) {
  const auto found = all.find(name);
  require(found != all.end(), "ONNX Runtime's fused node lacks the tensor '{}'", name);
  return found->second;
}

}  // namespace

class Kernel::CallTensors final : public plugin::HostTensors {
 public:
  CallTensors(const Kernel& kernel, const Binding& binding, host::KernelContext* context)
      : api_(kernel.api_), inputs_(binding.inputs), outputs_(kernel.outputs_), context_(context) {}

  const void* input(size_t index, Shape& shape) override {
    const auto* value = api_.get<const host::Value*>(api_.kernel_input, context_, inputs_[index]);
    return read_tensor(api_, value, shape);
  }

  void* output(size_t index, const Shape& shape) override {
    auto* value = api_.get<host::Value*>(api_.kernel_output, context_, outputs_[index],
                                         shape.data(), shape.size());
    return api_.get<void*>(api_.mutable_tensor_data, value);
  }

 private:
  const host::Api& api_;
  const std::vector<size_t>& inputs_;
  const std::vector<size_t>& outputs_;
  host::KernelContext* context_;
};

Kernel::Kernel(const host::Api& api, Offer offer, const host::Node* fused)
    : api_(api),
      offer_(std::move(offer)),
      input_positions_(positions_of(api, api.list(api.input_count, api.inputs, fused))) {
  // The host makes states once it has shared out every graph.
  create_state = [](ComputeInfo* info, void*, void** state) {
    const auto& self = *static_cast<Kernel*>(*state = static_cast<Kernel*>(info));
    return self.api_.answer([&] { self.offer_.ledger->announce(); });
  };
  compute = [](ComputeInfo* info, void*, host::KernelContext* context) {
    auto& self = *static_cast<Kernel*>(info);
    return self.api_.answer([&] { self.run(context); });
  };
  release_state = [](ComputeInfo*, void*) {};
  if (!offer_.partition) return;

  const OfferedGraph& graph = *offer_.graph;
  const plugin::Cut& cut = offer_.partition->cut();
  const auto outputs = positions_of(api, api.list(api.output_count, api.outputs, fused));
  for (const int value : cut.outputs)
    outputs_.push_back(position_of(graph.name_of(value), outputs));

  std::set<int> read;
  for (const int node : cut.nodes) {
    read.insert(graph.nodes[node].inputs.begin(), graph.nodes[node].inputs.end());
  }
  for (const int value : read) {
    if (graph.values[value].kind != plugin::HostValue::Kind::kDefault) continue;
    defaults_.push_back({value, position_of(graph.name_of(value), input_positions_)});
  }
  bind(std::exchange(offer_.partition, nullptr));
  if (defaults_.empty()) offer_.graph.reset();
}

void Kernel::bind(std::shared_ptr<plugin::Partition> partition) {
  Binding binding{std::move(partition)};
  for (const int value : binding.partition->cut().inputs) {
    binding.inputs.push_back(position_of(offer_.graph->name_of(value), input_positions_));
  }
  binding_ = std::make_shared<const Binding>(std::move(binding));
}

void Kernel::run(host::KernelContext* context) {
  const std::shared_ptr<const Binding> binding = binding_for(context);
  if (!binding) return;
  CallTensors tensors(*this, *binding, context);
  binding->partition->run(tensors);
}

std::shared_ptr<const Kernel::Binding> Kernel::binding_for(const host::KernelContext* context) {
  const std::scoped_lock lock(mutex_);
  plugin::Indices replaced;
  for (Default& entry : defaults_) {
    if (is_replaced(entry, context)) replaced.push_back(entry.value);
  }
  if (replaced.empty()) return binding_;

  plugin::Cut cut = binding_->partition->cut();
  cut.inputs.insert(cut.inputs.end(), replaced.begin(), replaced.end());
  auto partition = std::make_shared<plugin::Partition>(*offer_.graph, cut, offer_.options);
  partition->report_to(offer_.ledger, true);
  bind(std::move(partition));
  std::erase_if(defaults_, [&](auto& entry) { return std::ranges::count(replaced, entry.value); });
  return binding_;
}

bool Kernel::is_replaced(Default& entry, const host::KernelContext* context) const {
  const OfferedGraph::Initializer& original = offer_.graph->initializer(entry.value);
  const auto* value = api_.get<const host::Value*>(api_.kernel_input, context, entry.position);
  // The host's own copy never changes, so it is compared only once.
  const bool in_place = api_.get<const void*>(api_.tensor_data, value) == original.host_address;
  if (in_place && entry.seen_in_place) return false;
  const auto [data_type, shape, bytes] = view_of(api_, value);
  const std::string_view given(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  if (shape != original.proto.shape || given != original.bytes.text()) return true;
  entry.seen_in_place |= in_place;
  return false;
}

}  // namespace ferrule::provider
