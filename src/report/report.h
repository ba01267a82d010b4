#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "engine/session.h"
#include "graph/recipe.h"
#include "report/statistics.h"
#include "runtime/placement.h"
#include "vision/eval/evaluator.h"
#include "vision/image.h"
#include "vision/prediction.h"

namespace ferrule {

/// What ran, and on what.
struct RunConditions {
  std::string model;
  std::string backend;
  std::string isa;
  int threads = 0;
  std::string verdict;
  bool fast_math = false;
  std::string plan_source;   ///< As in PlanOrigin.
  std::string fp16 = "off";  ///< As Session::fp16 gives it.
};

inline RunConditions conditions_of(const Session& session, std::string model) {
  return {std::move(model),
          std::string(session.backend()),
          std::string(session.device_detail()),
          session.threads(),
          std::string(session.verdict()),
          session.fast_math(),
          std::string(session.origin().source),
          std::string(session.fp16())};
}

struct ImageResult {
  std::string image;
  ImageSize size;
  std::vector<Prediction> predictions;
};

struct ImagesReport {
  RunConditions conditions;
  Task task = Task::kClassify;
  std::vector<ImageResult> results;
};

struct OutputSummary {
  NamedType output;
  ValueSummary values;
};

struct TensorsReport {
  RunConditions conditions;
  std::vector<OutputSummary> outputs;
};

struct BenchReport {
  RunConditions conditions;
  double load_ms = 0;
  double first_run_ms = 0;
  double peak_memory_mb = 0;
  Latency latency;
  Placement placement;
};

struct ProfileReport {
  RunConditions conditions;
  int runs = 0;
  Placement placement;
};

/// What a plugin writes. The layers that it left to its host have this backend.
struct PluginReport {
  static constexpr int kVersion = 1;
  static constexpr std::string_view kHostBackend = "host";

  ProfileReport profile;
  std::string host;
};

struct EvalReport {
  RunConditions conditions;
  std::string data;
  std::string format;
  Accuracy accuracy;
  int64_t skipped = 0;
  double seconds = 0;
};

struct CompileReport {
  RunConditions conditions;
  std::string bundle;
  int64_t bytes = 0;
  int tuning = 0;
  double seconds = 0;
};

struct RecipeSummary {
  std::string_view source;
  std::string description;
  std::string_view decoder;
  std::string_view resize;
  std::optional<PixelNormalization> normalization;
  std::vector<std::string> labels;
};

struct ModelReport {
  std::string model;
  std::string format;
  std::vector<NamedType> inputs;  ///< Extents may be kUnbound.
  std::map<std::string, int64_t> operators;
  int64_t layers = 0;
  std::vector<std::string> signatures;
  std::map<std::string, std::string> metadata;
  std::optional<RecipeSummary> recipe;
  std::optional<std::string> problem;  ///< Why it cannot run.
  bool stateful = false;
  /// Unknown if it cannot run or its shapes depend on the data. The outputs then have names alone.
  std::optional<int64_t> macs;
  std::vector<NamedType> outputs;
};

using Report = std::variant<ImagesReport, TensorsReport, BenchReport, ProfileReport, EvalReport,
                            CompileReport, ModelReport>;

/// Lines for a terminal, with names from files made printable.
std::string to_text(const Report& report);

/// One object and a newline, with the keys of docs/commands.md. Invalid UTF-8 is replaced.
std::string to_json(const Report& report);
std::string to_json(const PluginReport& report);

}  // namespace ferrule
