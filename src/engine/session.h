#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/program.h"

namespace ferrule {

class Executor;

struct SessionOptions {
  std::string backend = "cpu";
  int threads = 0;  ///< 0 means one for each core that this process may use.
  /// To share with other sessions, in place of `threads` of its own.
  std::shared_ptr<ThreadPool> pool;
  /// Keeps weights and working memory in RAM.
  bool lock_memory = false;
  int64_t max_iterations = kMaxIterations;
  /// A folder that keeps plans and packed weights from one process to the next. Empty for none.
  std::string cache_dir;
  /// 0 goes by the cost model. 1 measures algorithms, 2 tiles too, and 3 fusions too.
  int tuning = 0;
  /// See CompileOptions. Unless they are set, a bundle has those that it was compiled with.
  std::optional<int64_t> max_workspace;
  bool fast_math = false;
  bool fp16 = false;
};

inline constexpr int kMaxThreads = ThreadPool::kMaxThreads;

struct NamedType {
  std::string name;
  TensorType type;
};

/// A model's graph for one set of input shapes, as the caller sees it.
struct Signature {
  std::vector<NamedType> inputs;
  std::vector<NamedType> outputs;
  /// Shapes or control flow depend on data, so `outputs` have only names: a run gives their types.
  bool data_dependent = false;
};

/// The names that SessionOptions::backend takes.
std::vector<std::string> backend_names();

/// One shape for each input of `model`: from `given`, by name, or else from the file, with an
/// unbound batch as 1, or as a bundle was compiled. Throws if a name is unknown, or another extent
/// stays unbound.
std::vector<Shape> resolve_shapes(const Model& model, const std::map<std::string, Shape>& given);

/// Runs one model on one backend, for one caller at a time. Sessions of one Program may run at
/// once. They share packed weights if their backend and `lock_memory` are the same, and plans if
/// their other options are too. Errors name the input or layer and the cause; callers name the
/// file.
class Session {
 public:
  Session(std::shared_ptr<Program> program, const SessionOptions& options);
  Session(std::shared_ptr<const Model> model, const SessionOptions& options);
  ~Session();

  /// Compiles for these input shapes, unless they are among the last few used. The result is valid
  /// until the next call.
  const Signature& prepare(std::span<const Shape> input_shapes);

  /// Compiles for these input shapes, and writes the model and its plan as a bundle.
  /// `metadata` is added to the model's.
  void write_bundle(const std::filesystem::path& path, std::span<const Shape> input_shapes,
                    std::map<std::string, std::string> metadata);

  /// Runs on one tensor for each input, in the model's order and with its dtypes; their own
  /// quantization is ignored. Each tensor in `outputs` that is not empty receives the output at its
  /// position, and must have its dtype and shape. The span lasts until the next run, and the
  /// session's own tensors in it stay as they are while a copy is held. A failed run leaves the
  /// state as it was.
  Tensors run(Tensors inputs, Tensors outputs = {});

  /// Whether the model has variables, which carry over from each run to the next.
  bool stateful() const { return !state_.empty(); }
  void reset_state();
  /// The variables by name. Later runs do not change these tensors.
  std::map<std::string, Tensor> state() const;
  /// Takes the variables that this session has too, as from another signature of the same file.
  void set_state(const std::map<std::string, Tensor>& variables);

  /// Runs `runs` times from the present state, which it leaves, with every step timed. Gives each
  /// layer its median.
  Placement profile(Tensors inputs, int runs);

  /// Whether later runs time their steps, which takes memory for each. Discards the times so far.
  void set_timed(bool timed);

  /// For the last `prepare` or `run`, with the median times of any timed runs. If the model depends
  /// on data, only a run tells about all its layers.
  Placement placement() const;

  const Model& model() const { return program_->model(); }
  int threads() const;
  /// "cpu", "reference".
  std::string_view backend() const;
  /// What the backend computes with: "avx2", "neon".
  std::string_view device_detail() const;
  /// The verdict that must accompany any latency.
  std::string_view verdict() const;
  bool fast_math() const;
  /// "off", "on", or "unavailable" if it was asked for and the backend has none on this machine.
  std::string_view fp16() const;
  /// Where the plan came from that was last compiled for the model's inputs.
  const PlanOrigin& origin() const;

 private:
  void take_inputs(Tensors inputs);
  void take_outputs(Tensors outputs);

  std::shared_ptr<Program> program_;
  std::unique_ptr<Backend> backend_;
  std::shared_ptr<ThreadPool> pool_;
  std::unique_ptr<Executor> executor_;
  std::vector<std::string> output_names_;
  std::vector<Tensor> state_;
  Signature signature_;
  std::vector<TensorType> prepared_;  ///< The types of the inputs and state in `signature_`.

  // Members only so that a warm run allocates nothing.
  std::vector<Tensor> values_;
  std::vector<Tensor> given_;
  std::vector<Tensor> results_;
};

}  // namespace ferrule
