#include "engine/session.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "backends/cpu/cpu_backend.h"
#include "backends/reference/reference_backend.h"
#include "base/error.h"
#include "engine/bundle.h"
#include "engine/executor.h"
#include "runtime/peak_rates.h"

namespace ferrule {
namespace {

std::unique_ptr<Backend> make_backend(const std::string& name) {
  if (name == "cpu") return make_cpu_backend();
  if (name == "reference") return make_reference_backend();
  fail(Fault::kArgument, "there is no backend '{}'; choose from {}", name,
       fmt::join(backend_names(), ", "));
}

Target target_of(const Program& program, const Backend& backend, int threads,
                 const SessionOptions& given) {
  if (given.tuning < 0 || given.tuning > kMaxTuning) {
    fail(Fault::kArgument, "tuning {} is outside the range 0 to {}", given.tuning, kMaxTuning);
  }
  if (given.max_workspace.value_or(0) < 0) {
    fail(Fault::kArgument, "a workspace cannot have {} bytes", *given.max_workspace);
  }
  const CompileOptions usual = program.bundle() ? program.bundle()->options() : CompileOptions{};
  return {.backend = std::string(backend.name()),
          .device_detail = std::string(backend.device_detail()),
          .options = {threads, given.max_workspace.value_or(usual.max_workspace),
                      given.fast_math || usual.fast_math, given.fp16 || usual.fp16},
          .tuning = given.tuning,
          .lock_memory = given.lock_memory,
          .cache_dir = given.cache_dir};
}

}  // namespace

std::vector<std::string> backend_names() { return {"cpu", "reference"}; }

std::vector<Shape> resolve_shapes(const Model& model, const std::map<std::string, Shape>& given) {
  for (const auto& [name, shape] : given) {
    if (std::ranges::count(model.inputs(), name, &InputSpec::name) == 0) {
      fail(Fault::kArgument, "the model has no input '{}'", name);
    }
  }
  std::vector<Shape> shapes;
  for (const InputSpec& spec : model.inputs()) {
    const auto found = given.find(spec.name);
    Shape& shape = shapes.emplace_back(
        found != given.end() ? found->second : spec.usual_shape.value_or(spec.shape));
    if (found == given.end()) {
      if (!shape.empty() && shape[0] == kUnbound && !spec.any_rank) shape[0] = 1;
      if (std::ranges::count(shape, kUnbound) > 0) {
        fail(Fault::kArgument, "input '{}' is {}, with extents unbound: give its shape", spec.name,
             declared_to_string(spec.shape));
      }
    }
    require_fit(spec, shape);
  }
  return shapes;
}

Session::Session(std::shared_ptr<Program> program, const SessionOptions& options)
    : program_(std::move(program)),
      backend_(make_backend(options.backend)),
      pool_(options.pool ? options.pool : std::make_shared<ThreadPool>(options.threads)),
      executor_(std::make_unique<Executor>(
          *program_, *backend_, *pool_, target_of(*program_, *backend_, pool_->threads(), options),
          options.max_iterations)),
      output_names_(model().output_names()),
      state_(program_->entry().initial_state) {}

Session::Session(std::shared_ptr<const Model> model, const SessionOptions& options)
    : Session(std::make_shared<Program>(std::move(model)), options) {}

Session::~Session() = default;

const Signature& Session::prepare(std::span<const Shape> input_shapes) {
  const auto shape_of = [](const NamedType& input) -> auto& { return input.type.shape; };
  if (!signature_.outputs.empty() &&
      std::ranges::equal(signature_.inputs, input_shapes, {}, shape_of) &&
      std::ranges::equal(std::span(prepared_).last(state_.size()), state_, {}, {}, &Tensor::type)) {
    executor_->prepare(prepared_);
    return signature_;
  }

  std::vector<TensorType> types = model().input_types(input_shapes);
  Signature signature;
  for (size_t i = 0; i < types.size(); ++i) {
    signature.inputs.push_back({model().inputs()[i].name, types[i]});
  }
  for (const Tensor& variable : state_) types.push_back(variable.type());
  const CompiledSegment& segment = executor_->prepare(types);
  signature.data_dependent = segment.sequel.has_value();
  for (size_t i = 0; i < output_names_.size(); ++i) {
    signature.outputs.push_back(
        {output_names_[i], signature.data_dependent ? TensorType{} : segment.output_types[i]});
  }
  prepared_ = std::move(types);
  return signature_ = std::move(signature);
}

void Session::write_bundle(const std::filesystem::path& path, std::span<const Shape> input_shapes,
                           std::map<std::string, std::string> metadata) {
  std::vector<TensorType> types = model().input_types(input_shapes);
  for (const Tensor& variable : program_->entry().initial_state) types.push_back(variable.type());
  const StoredPlan plan = program_->plan_to_store(types, *backend_, executor_->target(), *pool_);
  with_context(path.native(), [&] {
    Bundle::write(path, model(), {input_shapes.begin(), input_shapes.end()}, plan,
                  std::move(metadata));
  });
}

void Session::take_inputs(Tensors inputs) {
  const std::vector<InputSpec>& specs = model().inputs();
  if (inputs.size() != specs.size()) {
    fail(Fault::kArgument, "the model takes {} inputs, not {}", specs.size(), inputs.size());
  }
  values_.assign(inputs.begin(), inputs.end());
  for (size_t i = 0; i < specs.size(); ++i) {
    const InputSpec& spec = specs[i];
    Tensor& input = values_[i];
    if (input.dtype() != spec.element.dtype) {
      fail(Fault::kArgument, "input '{}' is {}, but the model takes {}", spec.name,
           name_of(input.dtype()), name_of(spec.element.dtype));
    }
    require_fit(spec, input.shape());
    if (input.type().element != spec.element) input = input.retyped({spec.element, input.shape()});
  }
}

void Session::take_outputs(Tensors outputs) {
  if (outputs.size() > output_names_.size()) {
    fail(Fault::kArgument, "the model gives {} outputs, not {}", output_names_.size(),
         outputs.size());
  }
  given_.assign(outputs.begin(), outputs.end());
  for (size_t i = 0; i < given_.size(); ++i) {
    const auto collides = [&](const Tensor& other) { return other && overlap(given_[i], other); };
    if (given_[i] && (std::ranges::any_of(values_, collides) ||
                      std::ranges::any_of(std::span(given_).first(i), collides))) {
      fail(Fault::kArgument, "the buffer of output '{}' overlaps an input or another output",
           output_names_[i]);
    }
  }
}

Tensors Session::run(Tensors inputs, Tensors outputs) {
  // Either argument may be the last run's results.
  take_inputs(inputs);
  take_outputs(outputs);
  results_.clear();
  values_.insert(values_.end(), state_.begin(), state_.end());
  results_.reserve(output_names_.size());
  executor_->run(values_, given_);

  const auto next_state = values_.begin() + std::ssize(output_names_);
  results_.assign(values_.begin(), next_state);
  state_.assign(next_state, values_.end());
  values_.clear();
  given_.clear();
  return results_;
}

void Session::reset_state() { state_ = program_->entry().initial_state; }

std::map<std::string, Tensor> Session::state() const {
  std::map<std::string, Tensor> variables;
  for (size_t i = 0; i < state_.size(); ++i) {
    variables[program_->entry().state_names[i]] = state_[i];
  }
  return variables;
}

void Session::set_state(const std::map<std::string, Tensor>& variables) {
  for (size_t i = 0; i < state_.size(); ++i) {
    const auto found = variables.find(program_->entry().state_names[i]);
    if (found != variables.end()) state_[i] = found->second;
  }
}

Placement Session::profile(Tensors inputs, int runs) {
  if (runs <= 0) fail(Fault::kArgument, "a profile needs at least one run");
  const std::vector<Tensor> held(inputs.begin(), inputs.end());
  const std::vector<Tensor> state = state_;
  try {
    executor_->set_timed(true);
    for (int i = 0; i < runs; ++i) {
      run(held);
      state_ = state;
    }
    Placement placement = executor_->placement();
    executor_->set_timed(false);
    placement.peak = measure_peak_rates(*backend_, *pool_, runs * placement.total_ms);
    return placement;
  } catch (...) {
    executor_->set_timed(false);
    throw;
  }
}

void Session::set_timed(bool timed) { executor_->set_timed(timed); }

Placement Session::placement() const { return executor_->placement(); }

int Session::threads() const { return pool_->threads(); }

std::string_view Session::backend() const { return backend_->name(); }

std::string_view Session::device_detail() const { return backend_->device_detail(); }

bool Session::fast_math() const { return executor_->target().options.fast_math; }

std::string_view Session::fp16() const {
  if (!executor_->target().options.fp16) return "off";
  return backend_->has_fp16() ? "on" : "unavailable";
}

const PlanOrigin& Session::origin() const { return executor_->origin(); }

// Both backends compute on the CPU, and were asked for by name.
std::string_view Session::verdict() const { return "cpu"; }

}  // namespace ferrule
