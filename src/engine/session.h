#pragma once

#include <filesystem>
#include <list>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "formats/model.h"
#include "runtime/placement.h"

namespace ferrule {

class Backend;
class Plan;
class ThreadPool;

struct SessionOptions {
  std::string backend = "cpu";
  int threads = 0;  ///< 0 means one for each core that this process may use.
};

inline constexpr int kMaxThreads = 256;

struct NamedType {
  std::string name;
  TensorType type;
};

/// A model's graph for one set of input shapes, as the caller sees it.
struct Signature {
  std::vector<NamedType> inputs;
  std::vector<NamedType> outputs;
};

/// The names that SessionOptions::backend takes.
std::vector<std::string> backend_names();

/// One shape for each input of `model`: from `given`, by name, or else from the file, with an
/// unbound batch as 1. Throws if a name is unknown, or another extent stays unbound.
std::vector<Shape> resolve_shapes(const Model& model, const std::map<std::string, Shape>& given);

/// Runs one model on one backend, for one caller at a time. Errors name the input or layer and the
/// cause; callers name the file.
class Session {
 public:
  Session(std::shared_ptr<const Model> model, const SessionOptions& options);
  ~Session();

  /// Makes the plan for these input shapes current, compiling it unless it is among the last few
  /// used. The result is valid until the plan changes.
  const Signature& prepare(std::span<const Shape> input_shapes);

  /// Runs on one tensor for each input, in the model's order and with its dtypes; their own
  /// quantization is ignored. The outputs are the session's, and the next run overwrites them.
  std::span<const Tensor> run(std::span<const Tensor> inputs);

  /// Runs `runs` times with every step timed, and gives each layer its median.
  Placement profile(std::span<const Tensor> inputs, int runs);

  /// The current plan's placement, without times. There must be a current plan.
  Placement placement() const;

  const Model& model() const { return *model_; }
  int threads() const;
  /// "cpu", "reference".
  std::string_view backend() const;
  /// What the backend computes with: "avx2", "neon".
  std::string_view device_detail() const;
  /// The verdict that must accompany any latency.
  std::string_view verdict() const;

 private:
  struct Compiled;

  Compiled& bind(std::span<const Tensor> inputs);

  std::shared_ptr<const Model> model_;
  std::unique_ptr<Backend> backend_;
  std::unique_ptr<ThreadPool> pool_;
  std::list<Compiled> plans_;  ///< The current one first.
};

}  // namespace ferrule
