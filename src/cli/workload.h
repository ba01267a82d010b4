#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cli/commands.h"
#include "engine/session.h"
#include "report/report.h"
#include "vision/image.h"
#include "vision/preprocessor.h"

namespace ferrule::cli {

/// The command line's model, compiled, with a tensor for each input. Errors name the file at fault.
class Workload {
 public:
  /// What goes into inputs that the command line leaves out.
  enum class Missing : uint8_t { kError, kRandom };

  /// Reads the model and `--input`, and compiles. If there are images, they are for the one input
  /// that is left.
  Workload(const Arguments& arguments, Missing missing);

  /// Makes `image` the input of later runs. The command line must have images.
  Framing show(const Image& image) { return preprocessor_->load(image); }

  /// The outputs, until the next run.
  std::span<const Tensor> run();
  /// The milliseconds that a run takes.
  double timed_run();
  Placement profile(int runs);

  /// Tells the user, if any layer is on a slow kernel that was not asked for.
  void note_slow_layers() const;

  RunConditions conditions() const;
  const std::vector<NamedType>& outputs() const { return signature_.outputs; }
  /// The time that reading and compiling the model took.
  double load_ms() const { return load_ms_; }
  /// The paths of the .npy files that were read.
  const std::vector<std::string>& input_files() const { return input_files_; }
  /// The command line must have images.
  const Recipe& recipe() const { return recipe_; }
  ImageSize image_size() const { return preprocessor_->size(); }

 private:
  /// Calls `body` as part of the model's load.
  template <class Body>
  void load(Body body);

  Tensor image_input(const NamedType& input);

  std::string path_;
  Recipe recipe_;
  std::optional<Session> session_;
  Signature signature_;
  std::optional<Preprocessor> preprocessor_;
  std::vector<Tensor> inputs_;
  std::vector<std::string> input_files_;
  double load_ms_ = 0;
};

}  // namespace ferrule::cli
