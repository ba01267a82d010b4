#include "support/model.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <utility>

#include "backends/reference/reference_backend.h"
#include "ops/verify.h"

namespace ferrule::testing {

int case_count(int usual) {
  const char* count = std::getenv("FERRULE_TEST_CASES");
  return count != nullptr ? std::stoi(count) : usual;
}

Axes TestModel::permutation(size_t rank) {
  Axes axes = identity_axes(rank);
  for (int i = 1; i < std::ssize(axes); ++i) std::swap(axes[i], axes[between(0, i)]);
  return axes;
}

Tensor TestModel::tensor(const TensorType& type, double spread) {
  if (!is_float(type.dtype())) {
    Tensor result(type);
    for (std::byte& byte : result.bytes()) byte = static_cast<std::byte>(random_());
    return result;
  }
  std::vector<double> values(type.count());
  for (double& value : values) value = spread * static_cast<double>(between(-9999, 9999)) / 9999;
  return Tensor::from_reals(type, values);
}

NodeId TestModel::input(const Shape& shape, const Element& element, double spread) {
  return input(tensor({element, shape}, spread));
}

NodeId TestModel::input(const Tensor& values) {
  inputs_.push_back(values);
  return builder_.input("input" + std::to_string(inputs_.size()), values.type());
}

NodeId TestModel::constant(const Shape& shape, const Element& element, double spread) {
  return constant(tensor({element, shape}, spread));
}

NodeId TestModel::add(const Op& op, std::vector<NodeId> inputs,
                      const std::optional<Element>& element) {
  builder_.begin_layer("layer" + std::to_string(graph_.layers.size()), std::string(op.name()));
  return builder_.add(op, std::move(inputs), element);
}

Graph TestModel::finish(const std::vector<NodeId>& outputs) {
  for (const NodeId output : outputs) builder_.output("output", output);
  builder_.finish();
  verify(graph_);
  return graph_;
}

Result run(const Backend& backend, const Graph& graph, Tensors inputs, int threads) {
  Compilation compilation{{.threads = threads}};
  return run(backend, graph, inputs, compilation);
}

Result run(const Backend& backend, const Graph& graph, Tensors inputs, Compilation& compilation) {
  const Plan plan = backend.compile(graph, compilation);
  Result result{.steps = plan.steps()};
  for (const Port& port : graph.outputs) result.outputs.emplace_back(graph[port.node].type);
  ThreadPool pool(plan.threads(), {}, ThreadPool::Surplus::kStarted);
  ThreadPool::Burst burst(pool);
  PlanMemory memory;
  if (backend.name() != "reference") {
    TestModel noise(1);
    std::vector<Tensor> others;
    for (const Tensor& input : inputs) others.push_back(noise.tensor(input.type()));
    plan.run(others, result.outputs, memory, burst);
  }
  plan.run(inputs, result.outputs, memory, burst);
  return result;
}

Result run_reference(const Graph& graph, Tensors inputs) {
  return run(*make_reference_backend(), graph, inputs);
}

::testing::AssertionResult agrees(const Tensor& actual, const Tensor& expected, int steps) {
  if (actual.type() != expected.type()) return ::testing::AssertionFailure() << "the types differ";
  const auto stored = [](const Tensor& t) { return t.retyped({{t.dtype()}, t.shape()}).reals(); };
  const std::vector<double> got = stored(actual);
  const std::vector<double> want = stored(expected);
  double largest = 0;
  for (const double x : want) largest = std::isfinite(x) ? std::max(largest, std::abs(x)) : largest;

  for (size_t i = 0; i < want.size(); ++i) {
    double tolerance = is_float(expected.dtype()) ? 1e-4 * largest : steps;
    if (expected.dtype() == DType::kF16) tolerance += std::max(std::abs(want[i]) / 1024, 0x1p-24);
    if (got[i] == want[i] || (std::isnan(got[i]) && std::isnan(want[i]))) continue;
    if (std::isfinite(want[i]) && std::abs(got[i] - want[i]) <= tolerance) continue;
    return ::testing::AssertionFailure() << "element " << i << " of " << to_string(actual.type())
                                         << " is " << got[i] << ", not " << want[i];
  }
  return ::testing::AssertionSuccess();
}

}  // namespace ferrule::testing
