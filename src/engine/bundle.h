#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "engine/container.h"
#include "engine/stored_plan.h"
#include "formats/model.h"

namespace ferrule {

/// A compiled model as a file. It holds the model's own files too, and parses those only if its
/// plan is not enough. Every member may throw if it finds the bundle damaged.
class Bundle final : public Model {
 public:
  using Metadata = std::map<std::string, std::string>;

  static bool is_bundle(std::string_view file);

  /// `plan` is for `model` at `shapes`. `metadata` is added to the model's.
  static void write(const std::filesystem::path& path, const Model& model,
                    std::vector<Shape> shapes, const StoredPlan& plan, Metadata metadata);

  /// Through another signature than the one compiled, if one is named.
  explicit Bundle(Blob file, std::optional<std::string_view> signature = {});

  /// Those that it was compiled with, less the threads.
  const CompileOptions& options() const { return manifest_.options; }
  /// Null if it has none that this build can use, and then `why_no_plan` says so.
  const StoredPlan* plan() const { return plan_ ? &*plan_ : nullptr; }
  const std::string& why_no_plan() const { return why_no_plan_; }

  std::string_view format() const override { return summary_.format; }
  const std::vector<InputSpec>& inputs() const override { return inputs_; }
  std::vector<std::string> output_names() const override { return summary_.output_names; }
  std::vector<Layer> layers() const override { return summary_.layers; }
  Metadata metadata() const override;
  const Blob& file() const override;
  ExternalData external_data() const override;
  std::vector<Blob> blobs() const override { return {container_.file()}; }
  std::vector<std::string> signatures() const override { return summary_.signatures; }
  std::string signature() const override { return manifest_.signature; }
  std::shared_ptr<const Model> with_signature(std::string_view name) const override;
  Entry entry() const override;

 private:
  /// What every release can read. A change here needs a new Container::kVersion.
  struct Manifest {
    Blob model;
    ExternalData external_data;
    std::string signature;
    std::vector<Shape> shapes;
    CompileOptions options;
    Metadata metadata;
    std::string build;
    Record compiled;  ///< A Summary and a StoredPlan, which only that build can read.

    void members(Archive& archive) {
      archive(model, external_data, signature, shapes, options.max_workspace, options.fast_math,
              options.fp16, metadata, build, compiled);
    }
  };

  /// The answers that a model gives about itself.
  struct Summary {
    static Summary of(const Model& model);
    void members(Archive& archive);

    std::string format;
    std::vector<InputSpec> inputs;
    std::vector<std::string> output_names;
    std::vector<Layer> layers;
    Metadata metadata;
    std::vector<std::string> signatures;
  };

  class SourceRoutine;

  void read_compiled();
  const Model& source() const;
  const Entry& source_entry() const;

  Container container_;
  Manifest manifest_;
  Summary summary_;
  bool stateful_ = false;
  std::vector<InputSpec> inputs_;
  std::optional<StoredPlan> plan_;
  std::string why_no_plan_;

  mutable std::recursive_mutex mutex_;  ///< For the next three, which are made when first needed.
  mutable bool model_verified_ = false;
  mutable std::shared_ptr<const Model> source_;
  mutable std::optional<Entry> source_entry_;
};

/// As load_model, but for bundles too.
std::shared_ptr<const Model> open_model(const std::filesystem::path& path);
std::shared_ptr<const Model> open_model(const Blob& file);

}  // namespace ferrule
