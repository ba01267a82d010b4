#include "plugins/tflite/kernel.h"

#include <algorithm>
#include <utility>

#include "api/call.h"

namespace ferrule::delegate {
namespace {

void resize(host::Context& context, host::Tensor& tensor, const Shape& shape) {
  if (context.resize_tensor(&context, &tensor, host::make_array(shape).release()) !=
      host::Status::kOk) {
    fail(Fault::kMemory, "TFLite cannot give an output the shape {}", to_string(shape));
  }
}

/// Makes the host wait for a run before it prepares the tensor's readers.
void make_dynamic(host::Tensor& tensor) {
  const bool on_heap = tensor.allocation == host::Allocation::kDynamic ||
                       tensor.allocation == host::Allocation::kComputedInPrepare;
  if (!on_heap) tensor.data = nullptr;
  tensor.allocation = host::Allocation::kDynamic;
}

}  // namespace

/// Tensors and their memory both move between calls, so nothing here is kept.
class Kernel::CallTensors final : public plugin::HostTensors {
 public:
  CallTensors(host::Context& context, const plugin::Cut& cut) : context_(context), cut_(cut) {}

  const void* input(size_t index, Shape& shape) override {
    const host::Tensor& tensor = context_.tensors[cut_.inputs[index]];
    const std::span dims = host::items(tensor.dims);
    shape.assign(dims.begin(), dims.end());
    return tensor.data;
  }

  void* output(size_t index, const Shape& shape) override {
    host::Tensor& tensor = context_.tensors[cut_.outputs[index]];
    const auto fits = [&] {
      return std::ranges::equal(host::items(tensor.dims), shape) &&
             (tensor.data != nullptr || element_count(shape) == 0);
    };
    if (!fits() && tensor.allocation == host::Allocation::kDynamic) resize(context_, tensor, shape);
    require(fits(), "TFLite has no memory for an output of {}", to_string(shape));
    return tensor.data;
  }

 private:
  host::Context& context_;
  const plugin::Cut& cut_;
};

Kernel::Kernel(const host::Context& context, std::shared_ptr<plugin::Partition> partition,
               std::shared_ptr<plugin::Ledger> ledger, std::shared_ptr<const void> delegate)
    : partition_(std::move(partition)), ledger_(std::move(ledger)), delegate_(std::move(delegate)) {
  if (!partition_) return;
  for (const int input : partition_->cut().inputs) {
    input_types_.push_back(context.tensors[input].type);
  }
}

host::Registration Kernel::registration() {
  static constexpr auto kCall = [](auto member, host::Context* context, host::Node* node) {
    auto& kernel = *static_cast<Kernel*>(node->user_data);
    if (api::call([&] { (kernel.*member)(*context); }) == FERRULE_OK) return host::Status::kOk;
    context->report_error(context, "ferrule: %s\n", ferrule_last_error());
    return host::Status::kError;
  };
  return {
      .free =
          [](auto* context, void* data) {
            auto* const kernel = static_cast<Kernel*>(data);
            kernel->restore_memory(*context);
            api::call([&] { delete kernel; });
          },
      .prepare = [](auto* context, auto* node) { return kCall(&Kernel::prepare, context, node); },
      .invoke = [](auto* context, auto* node) { return kCall(&Kernel::invoke, context, node); },
      .custom_name = "FerruleDelegate",
      .version = 1};
}

void Kernel::prepare(host::Context& context) {
  ledger_->announce();
  if (!partition_) return;
  restore_memory(context);
  const plugin::Cut& cut = partition_->cut();
  CallTensors tensors(context, cut);
  std::vector<Shape> inputs(cut.inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    require(context.tensors[cut.inputs[i]].type == input_types_[i],
            "an input has changed its type");
    tensors.input(i, inputs[i]);
  }
  const std::optional<std::vector<Shape>> outputs = partition_->prepare(inputs);
  for (size_t i = 0; i < cut.outputs.size(); ++i) {
    host::Tensor& tensor = context.tensors[cut.outputs[i]];
    // The host's own kernel may have promised a value by now, and ours comes only with a run.
    if (!outputs || tensor.allocation == host::Allocation::kComputedInPrepare) make_dynamic(tensor);
    if (outputs) resize(context, tensor, (*outputs)[i]);
  }
}

void Kernel::invoke(host::Context& context) {
  if (!partition_) return;
  restore_memory(context);
  CallTensors tensors(context, partition_->cut());
  partition_->run(tensors);
  for (const int index : partition_->cut().outputs) {
    host::Tensor& tensor = context.tensors[index];
    if (tensor.allocation != host::Allocation::kDynamic || tensor.bytes > 0) continue;
    hidden_memory_.emplace_back(index, tensor.data);
    tensor.data = nullptr;
  }
}

void Kernel::restore_memory(host::Context& context) {
  for (const auto& [index, memory] : hidden_memory_) {
    host::Tensor& tensor = context.tensors[index];
    const bool untouched = tensor.allocation == host::Allocation::kDynamic && !tensor.data;
    if (untouched) tensor.data = memory;
  }
  hidden_memory_.clear();
}

}  // namespace ferrule::delegate
