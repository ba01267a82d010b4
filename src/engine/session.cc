#include "engine/session.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "backends/cpu/cpu_backend.h"
#include "backends/reference/reference_backend.h"
#include "base/error.h"
#include "ops/verify.h"
#include "runtime/backend.h"

namespace ferrule {
namespace {

constexpr size_t kMaxPlans = 4;

std::unique_ptr<Backend> make_backend(const std::string& name) {
  if (name == "cpu") return make_cpu_backend();
  if (name == "reference") return make_reference_backend();
  fail("there is no backend '{}'; choose from {}", name, fmt::join(backend_names(), ", "));
}

int thread_count(const SessionOptions& options) {
  require(options.threads >= 0 && options.threads <= kMaxThreads,
          "{} threads is outside the range 0 to {}", options.threads, kMaxThreads);
  return options.threads > 0 ? options.threads : std::min(available_cores(), kMaxThreads);
}

std::vector<NamedType> types_of(const Graph& graph, const std::vector<Port>& ports) {
  std::vector<NamedType> types;
  types.reserve(ports.size());
  for (const Port& port : ports) types.push_back({port.name, graph[port.node].type});
  return types;
}

}  // namespace

struct Session::Compiled {
  Signature signature;
  std::vector<Layer> layers;
  Plan plan;
  std::vector<Tensor> outputs;

  template <class Items, class ShapeOf>
  bool takes(const Items& items, ShapeOf shape_of) const {
    const auto own_shape = [](const NamedType& input) -> auto& { return input.type.shape; };
    return std::ranges::equal(signature.inputs, items, {}, own_shape, shape_of);
  }
};

std::vector<std::string> backend_names() { return {"cpu", "reference"}; }

std::vector<Shape> resolve_shapes(const Model& model, const std::map<std::string, Shape>& given) {
  for (const auto& [name, shape] : given) {
    require(std::ranges::count(model.inputs(), name, &InputSpec::name) > 0,
            "the model has no input '{}'", name);
  }
  std::vector<Shape> shapes;
  for (const InputSpec& spec : model.inputs()) {
    const auto found = given.find(spec.name);
    Shape& shape = shapes.emplace_back(found != given.end() ? found->second : spec.shape);
    if (found == given.end()) {
      if (!shape.empty() && shape[0] == kUnbound) shape[0] = 1;
      require(std::ranges::count(shape, kUnbound) == 0,
              "input '{}' is {}, with extents unbound: give its shape", spec.name,
              declared_to_string(spec.shape));
    }
    require_fit(spec, shape);
  }
  return shapes;
}

Session::Session(std::shared_ptr<const Model> model, const SessionOptions& options)
    : model_(std::move(model)),
      backend_(make_backend(options.backend)),
      pool_(std::make_unique<ThreadPool>(thread_count(options))) {}

Session::~Session() = default;

const Signature& Session::prepare(std::span<const Shape> input_shapes) {
  const auto cached = std::ranges::find_if(
      plans_, [&](const Compiled& plan) { return plan.takes(input_shapes, std::identity{}); });
  if (cached != plans_.end()) {
    plans_.splice(plans_.begin(), plans_, cached);
    return plans_.front().signature;
  }

  Graph graph = model_->import(input_shapes);
  verify(graph);
  Signature signature{types_of(graph, graph.inputs), types_of(graph, graph.outputs)};
  std::vector<Layer> layers = graph.layers;
  Plan plan = backend_->compile(std::move(graph), threads());
  std::vector<Tensor> outputs;
  outputs.reserve(signature.outputs.size());
  for (const NamedType& output : signature.outputs) outputs.emplace_back(output.type);

  plans_.push_front({std::move(signature), std::move(layers), std::move(plan), std::move(outputs)});
  if (plans_.size() > kMaxPlans) plans_.pop_back();
  return plans_.front().signature;
}

Session::Compiled& Session::bind(std::span<const Tensor> inputs) {
  if (plans_.empty() || !plans_.front().takes(inputs, &Tensor::shape)) {
    std::vector<Shape> shapes;
    for (const Tensor& input : inputs) shapes.push_back(input.shape());
    prepare(shapes);
  }
  Compiled& current = plans_.front();
  for (size_t i = 0; i < inputs.size(); ++i) {
    const NamedType& expected = current.signature.inputs[i];
    require(inputs[i].dtype() == expected.type.dtype(), "input '{}' is {}, but the model takes {}",
            expected.name, name_of(inputs[i].dtype()), name_of(expected.type.dtype()));
    require(std::ranges::count(current.outputs, inputs[i].data(), &Tensor::data) == 0,
            "input '{}' is an output that this run would overwrite: pass a copy", expected.name);
  }
  return current;
}

std::span<const Tensor> Session::run(std::span<const Tensor> inputs) {
  Compiled& current = bind(inputs);
  current.plan.run(inputs, current.outputs, *pool_);
  return current.outputs;
}

Placement Session::profile(std::span<const Tensor> inputs, int runs) {
  require(runs > 0, "a profile needs at least one run");
  Compiled& current = bind(inputs);
  const size_t steps = current.plan.steps().size();
  std::vector<std::vector<double>> samples(runs, std::vector<double>(steps));
  for (std::vector<double>& sample : samples) {
    current.plan.run(inputs, current.outputs, *pool_, sample);
  }
  std::vector<double> medians;
  std::vector<double> times(runs);
  for (size_t step = 0; step < steps; ++step) {
    std::ranges::transform(samples, times.begin(), [&](const auto& run) { return run[step]; });
    std::ranges::nth_element(times, times.begin() + runs / 2);
    medians.push_back(times[runs / 2]);
  }
  return place_layers(current.layers, backend(), current.plan.steps(), medians);
}

Placement Session::placement() const {
  return place_layers(plans_.front().layers, backend(), plans_.front().plan.steps(), {});
}

int Session::threads() const { return pool_->threads(); }

std::string_view Session::backend() const { return backend_->name(); }

std::string_view Session::device_detail() const { return backend_->device_detail(); }

// Both backends compute on the CPU, and were asked for by name.
std::string_view Session::verdict() const { return "cpu"; }

}  // namespace ferrule
