#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cli/commands.h"
#include "engine/session.h"
#include "formats/npy/npz.h"
#include "report/report.h"
#include "vision/decoder.h"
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

  /// The same again, for another thread.
  std::unique_ptr<Workload> twin() const;

  /// Makes `image` the input of later runs. The command line must have images.
  Framing show(const Image& image) { return preprocessor_->load(image); }

  /// For the recipe and the outputs, which may take a run to learn. The command line must have
  /// images.
  Decoder make_decoder();
  /// Runs on `image`, as if on no other before, and decodes the outputs.
  Findings examine(const Image& image, const Decoder& decoder);

  void run();
  /// The milliseconds that a run takes.
  double timed_run();
  Placement profile(int runs);

  /// Tells the user, if any layer is on a slow kernel that was not asked for.
  void note_slow_layers() const;

  RunConditions conditions() const;
  /// Those of the last run, until the next.
  std::vector<NpzEntry> outputs() const;
  /// The time that reading and compiling the model took.
  double load_ms() const { return load_ms_; }
  /// The files that the model, its recipe and the tensors were read from.
  std::vector<std::string> source_files() const;

 private:
  /// Calls `body` as part of the model's load.
  template <class Body>
  void load(Body body);

  Workload(const Workload& original);

  Tensor image_input(const NamedType& input);

  Arguments arguments_;
  std::shared_ptr<Program> program_;
  Recipe recipe_;
  std::optional<Session> session_;
  Signature signature_;
  std::optional<Preprocessor> preprocessor_;
  std::vector<Tensor> inputs_;
  std::span<const Tensor> outputs_;
  std::vector<std::string> input_files_;
  double load_ms_ = 0;
};

}  // namespace ferrule::cli
