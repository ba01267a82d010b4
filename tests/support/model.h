#pragma once

#include <gtest/gtest.h>

#include <initializer_list>
#include <random>
#include <string>
#include <vector>

#include "ops/builder.h"
#include "runtime/backend.h"

namespace ferrule::testing {

inline Element quantized(float scale, int32_t zero_point, DType dtype = DType::kI8) {
  return {dtype, Quantization::per_tensor(scale, zero_point)};
}

/// How many seeds a random test tries: FERRULE_TEST_CASES, or else `usual`.
int case_count(int usual);

/// Builds a graph with one layer for each operator, and seeded values for its inputs and weights.
class TestModel {
 public:
  explicit TestModel(unsigned seed = 0) : random_(seed) {}

  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random_() % static_cast<uint64_t>(high - low + 1));
  }
  bool chance(int percent) { return between(0, 99) < percent; }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }
  Axes permutation(size_t rank);

  /// Floats lie within ±`spread`, and bytes anywhere.
  Tensor tensor(const TensorType& type, double spread = 1);

  NodeId input(const Shape& shape, const Element& element = {}, double spread = 1);
  NodeId input(const Tensor& values);
  NodeId constant(const Shape& shape, const Element& element = {}, double spread = 1);
  NodeId constant(const Tensor& values) { return builder_.constant(values); }
  NodeId scalar(double value) { return builder_.filled({}, value); }
  NodeId add(const Op& op, std::vector<NodeId> inputs, const std::optional<Element>& element = {});

  const TensorType& type(NodeId node) const { return builder_.type(node); }
  const Shape& shape(NodeId node) const { return builder_.shape(node); }
  const std::vector<Tensor>& inputs() const { return inputs_; }

  Graph finish(const std::vector<NodeId>& outputs);

 private:
  std::mt19937_64 random_;
  Graph graph_;
  Builder builder_{graph_};
  std::vector<Tensor> inputs_;
};

struct Result {
  std::vector<Tensor> outputs;
  std::vector<StepInfo> steps;
};

/// Runs on other inputs first, so that nothing passes by finding memory as it was allocated.
Result run(const Backend& backend, const Graph& graph, Tensors inputs, int threads = 1);
Result run(const Backend& backend, const Graph& graph, Tensors inputs, Compilation& compilation);
Result run_reference(const Graph& graph, Tensors inputs);

/// The numerical contract: integers within `steps`, floats within 1e-4 of the largest magnitude,
/// and for float16 one unit in the last place more.
::testing::AssertionResult agrees(const Tensor& actual, const Tensor& expected, int steps);

}  // namespace ferrule::testing
