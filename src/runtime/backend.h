#pragma once

#include <cstdint>
#include <limits>
#include <string_view>
#include <utility>

#include "graph/graph.h"
#include "runtime/choices.h"
#include "runtime/plan.h"
#include "runtime/weight_memo.h"

namespace ferrule {

struct CompileOptions {
  static constexpr int64_t kUnlimited = std::numeric_limits<int64_t>::max();

  int threads = 1;
  /// Bounds the scratch memory of all the threads together, in bytes.
  int64_t max_workspace = kUnlimited;
  /// Allows float results that are further from the reference than the numerical contract.
  bool fast_math = false;
  /// Allows convolutions to multiply in float16, where the device has it; see Backend::has_fp16.
  bool fp16 = false;

  bool operator==(const CompileOptions&) const = default;
};

/// What a backend is given to compile one graph, and where it leaves what could be used again.
struct Compilation {
  CompileOptions options;
  Choices choices;
  WeightMemo weights;
};

class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::string_view name() const = 0;

  /// What it computes with, such as an instruction set.
  virtual std::string_view device_detail() const = 0;

  /// Whether CompileOptions::fp16 has any effect.
  virtual bool has_fp16() const { return false; }

  /// Applies the passes that suit this backend to an imported graph. Bundles keep the result.
  virtual void simplify(Graph& /*graph*/) const {}

  /// Plans a simplified graph, which may come from a file: it has been through a Builder, and no
  /// more is certain. A step that cannot use the backend's own kernels says why in its StepInfo.
  virtual Plan plan(Graph graph, Compilation& compilation) const = 0;

  Plan compile(Graph graph, Compilation& compilation) const {
    simplify(graph);
    return plan(std::move(graph), compilation);
  }

  /// Multiplies as fast as the hardware can, for some tens of microseconds on this thread. Returns
  /// the multiply-accumulates done, or 0 if the backend has no such loop.
  virtual int64_t exercise_multiplier(Arithmetic /*arithmetic*/) const { return 0; }
};

}  // namespace ferrule
