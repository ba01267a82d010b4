// Loads a file as a model, and runs it on both backends. Anything but an Error is a finding, and so
// is a model that `reference` runs and `cpu` does not, or runs to other types.

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <new>
#include <random>

#include "base/error.h"
#include "base/memory.h"
#include "engine/session.h"

namespace ferrule {
namespace {

// The product's limits are far too high to fuzz at speed. Large allocations fail instead, which
// keeps huge extents in play up to that point, and tests that failure as well.
constexpr size_t kMaxAllocation = size_t{1} << 20;
constexpr size_t kMaxAllocated = size_t{64} << 20;
constexpr int64_t kMaxMacs = int64_t{1} << 21;
constexpr int64_t kIterations = 12;

thread_local bool limited = false;
thread_local size_t allocated = 0;

bool refuses(size_t size) {
  return limited && (size > kMaxAllocation || (allocated += size) > kMaxAllocated);
}

std::vector<Tensor> inputs_for(const Model& model, unsigned seed) {
  std::minstd_rand random(seed);
  std::vector<Tensor> inputs;
  for (const InputSpec& spec : model.inputs()) {
    TensorType type{spec.element, spec.shape};
    std::ranges::replace(type.shape, kUnbound, static_cast<int64_t>(1 + random() % 5));
    validate(type);
    // Small numbers are often valid as indices and extents, and arbitrary bits are extreme.
    if (random() % 4 == 0 && type.dtype() != DType::kBool) {
      for (std::byte& byte : inputs.emplace_back(type).bytes()) byte = std::byte(random() >> 8);
      continue;
    }
    std::vector<double> values(type.count());
    for (double& value : values) value = static_cast<double>(random() % 16) / 4 - 0.75;
    inputs.push_back(Tensor::from_reals(type, values));
  }
  return inputs;
}

/// The types of the outputs, or none if they depend on data. Nothing, if the model is too slow.
std::optional<std::vector<TensorType>> run(const std::shared_ptr<Program>& program, Tensors inputs,
                                           const char* backend, bool& compiled) {
  Session session(program, {.backend = backend, .threads = 1, .max_iterations = kIterations});
  std::vector<Shape> shapes;
  for (const Tensor& input : inputs) shapes.push_back(input.shape());
  const bool data_dependent = session.prepare(shapes).data_dependent;
  compiled = true;
  for (const LayerPlacement& row : session.placement().layers) {
    if (row.layer.macs > kMaxMacs) return {};
  }
  std::vector<TensorType> types;
  for (const Tensor& output : session.run(inputs)) {
    if (!data_dependent) types.push_back(output.type());
  }
  if (data_dependent || session.stateful()) session.profile(inputs, 1);
  return types;
}

[[noreturn]] void report(const char* finding) {
  std::fprintf(stderr, "finding: %s\n", finding);
  std::abort();
}

void test(std::span<const std::byte> bytes) {
  bool reference_ran = false;
  bool compiled = false;
  try {
    const std::shared_ptr<std::byte> copy = allocate_bytes(std::ssize(bytes));
    std::ranges::copy(bytes, copy.get());
    std::shared_ptr<const Model> model = load_model(Blob{copy, bytes.size()});
    if (bytes.size() % 8 == 0 && !model->signatures().empty()) {
      model = model->with_signature(model->signatures().back());
    }
    const auto program = std::make_shared<Program>(model);
    const std::vector<Tensor> inputs = inputs_for(*model, bytes.size());
    std::optional<std::vector<TensorType>> expected;
    try {
      expected = run(program, inputs, "reference", compiled);
      if (!expected) return;
    } catch (const Error&) {
      // If the fault is in the data, such as an index out of range, `cpu` must survive it too.
      if (!compiled) return;
    }
    reference_ran = true;
    compiled = false;
    const auto actual = run(program, inputs, "cpu", compiled);
    if (expected && actual != expected) report("the backends give different types");
  } catch (const Error& error) {
    if (reference_ran && !compiled && error.fault() != Fault::kMemory) report(error.what());
  } catch (const std::bad_alloc&) {
    // The C API reports this as a status.
  }
}

}  // namespace
}  // namespace ferrule

// NOLINTBEGIN(readability-identifier-naming,bugprone-reserved-identifier): fixed by the linker.
extern "C" int __real_posix_memalign(void** memory, size_t alignment, size_t size);

extern "C" int __wrap_posix_memalign(void** memory, size_t alignment, size_t size) {
  return ferrule::refuses(size) ? ENOMEM : __real_posix_memalign(memory, alignment, size);
}

extern "C" void* __real__Znwm(size_t size);

/// operator new.
extern "C" void* __wrap__Znwm(size_t size) {
  if (ferrule::refuses(size)) throw std::bad_alloc();
  return __real__Znwm(size);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  ferrule::allocated = 0;
  ferrule::limited = true;
  ferrule::test(std::as_bytes(std::span(data, size)));
  ferrule::limited = false;
  return 0;
}
// NOLINTEND(readability-identifier-naming,bugprone-reserved-identifier)
