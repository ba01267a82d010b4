#include "api/model.h"

#include <algorithm>
#include <utility>

#include "api/call.h"
#include "base/memory.h"
#include "engine/bundle.h"

using namespace ferrule;
using namespace ferrule::api;

namespace {

std::vector<NamedType> declared_inputs(const Model& model) {
  std::vector<NamedType> inputs;
  for (const InputSpec& input : model.inputs()) {
    inputs.push_back({input.name, {input.element, input.shape}});
  }
  return inputs;
}

std::vector<const char*> c_strings(const std::vector<std::string>& strings) {
  std::vector<const char*> pointers(strings.size());
  std::ranges::transform(strings, pointers.begin(), [](const auto& text) { return text.c_str(); });
  return pointers;
}

/// Null if the model cannot run, but one of its other signatures might.
std::shared_ptr<Program> program_of(const std::shared_ptr<const Model>& model) {
  try {
    return std::make_shared<Program>(model);
  } catch (const Error& error) {
    if (error.fault() != Fault::kUnsupported || model->signatures().size() <= 1) throw;
    return nullptr;
  }
}

template <class Load>
ferrule_model* load_as(const std::string& name, Load load) {
  return with_context(name, [&] { return new ferrule_model(load(), name); });
}

Blob copy_of(const void* data, size_t bytes) {
  require(bytes <= kMaxFileBytes, "has {} bytes, over the limit of {}", bytes, kMaxFileBytes);
  const auto copy = allocate_bytes(static_cast<int64_t>(bytes));
  std::ranges::copy(array(static_cast<const std::byte*>(data), bytes, "data"), copy.get());
  return {copy, bytes};
}

}  // namespace

ferrule_model::ferrule_model(const std::shared_ptr<const Model>& model, std::string source)
    : name(std::move(source)),
      file(model),
      program(program_of(model)),
      format(model->format()),
      inputs(declared_inputs(*model)),
      outputs(model->output_names()),
      signatures(model->signatures()),
      output_pointers(c_strings(outputs)),
      signature_pointers(c_strings(signatures)) {
  info = {.format = format.c_str(),
          .inputs = &inputs,
          .output_count = outputs.size(),
          .output_names = output_pointers.data(),
          .signature_count = signatures.size(),
          .signatures = signature_pointers.data()};
}

ferrule_status ferrule_model_load_file(const char* path, ferrule_model** model) {
  return create(model,
                [&] { return load_as(non_null(path, "path"), [&] { return open_model(path); }); });
}

ferrule_status ferrule_model_load_memory(const void* data, size_t bytes, ferrule_model** model) {
  return create(
      model, [&] { return load_as("<memory>", [&] { return open_model(copy_of(data, bytes)); }); });
}

ferrule_status ferrule_model_with_signature(const ferrule_model* model, const char* name,
                                            ferrule_model** result) {
  return create(result, [&] {
    return load_as(non_null(model, "model")->name,
                   [&] { return model->file->with_signature(non_null(name, "name")); });
  });
}

const ferrule_model_info* ferrule_model_describe(const ferrule_model* model) {
  return model != nullptr ? &model->info : nullptr;
}

void ferrule_model_free(ferrule_model* model) {
  call([&] { delete model; });
}
