#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <exception>
#include <new>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/inputs.h"
#include "vision/eval/evaluator.h"
#include "vision/folder.h"
#include "vision/image.h"
#include "vision/preset.h"

namespace ferrule::cli {
namespace {

/// Unlike CLI::Range, it refuses NaN.
CLI::Validator between(double low, double high) {
  return {[=](const std::string& text) {
            double value = 0;
            const bool fits =
                CLI::detail::lexical_cast(text, value) && value >= low && value <= high;
            return fits ? "" : fmt::format("{} is not a number from {} to {}", text, low, high);
          },
          ""};
}

std::string check_shape(const std::string& text) {
  return parse_shape(text.substr(text.rfind('=') + 1)) ? "" : text + " is not like 1x3x320x320";
}

/// Turns "512K" into "524288".
std::string expand_bytes(const std::string& text) {
  if (const std::optional<int64_t> bytes = parse_bytes(text)) return std::to_string(*bytes);
  throw CLI::ValidationError(text + " is not a size like 300000, 512K or 4M");
}

/// Adds a flag that has one value, which the help calls `value_name`.
template <class T>
CLI::Option* add(CLI::App& command, const std::string& flag, const std::string& value_name,
                 T& value, const std::string& help) {
  return command.add_option(flag, value, help)->type_name(value_name)->allow_extra_args(false);
}

void add_compilation(CLI::App& command, SessionOptions& session) {
  add(command, "--threads", "N", session.threads, "Default: one for each available core")
      ->check(between(1, kMaxThreads));
  add(command, "--tuning", "0..3", session.tuning,
      "Measure algorithms (1), tiles too (2) and fusions too (3). Default: 0")
      ->check(between(0, kMaxTuning));
  add(command, "--max-workspace", "BYTES", session.max_workspace,
      "Bound the scratch memory of all threads, as in 300000 or 512K")
      ->transform(expand_bytes);
  command.add_flag("--fast-math", session.fast_math, "Allow floats to round more loosely");
  command.add_flag("--fp16", session.fp16, "Multiply floats in half precision, if the CPU can");
}

/// Adds the flags of the commands that run the model. `images` is the one that gives it pictures.
void add_workload(CLI::App& command, Arguments& arguments, CLI::Option* images) {
  add(command, "--preset", "NAME|F.toml", arguments.preset,
      "How images go in and results come out, unless the model says: " + preset_names())
      ->needs(images);
  add(command, "--input", "[NAME=]F.npy", arguments.inputs,
      "A raw tensor, in the model's own dtype and layout");
  add(command, "--backend", "NAME", arguments.session.backend, "Default: cpu")
      ->check(CLI::IsMember(backend_names()));
  add_compilation(command, arguments.session);
  add(command, "--cache-dir", "DIR", arguments.session.cache_dir,
      "Keep plans and packed weights here, for a quicker next load");
}

/// Adds the flags of the commands that decode results, with the defaults that the help gives.
void add_decoding(CLI::App& command, Arguments& arguments, CLI::Option* images,
                  const Recipe& defaults) {
  add_workload(command, arguments, images);
  add(command, "--labels", "FILE", arguments.labels, "The model's class names, one a line")
      ->needs(images);
  const auto add_limit = [&](const char* flag, auto& value, const char* help, double usual,
                             double low, double high) {
    add(command, flag, high == 1 ? "X" : "N", value, fmt::format("{}. Default: {:g}", help, usual))
        ->check(between(low, high))
        ->needs(images);
  };
  add_limit("--conf", arguments.conf, "Keep detections that score above this", defaults.min_score,
            0, 1);
  add_limit("--iou", arguments.iou, "Drop boxes that overlap by more", defaults.max_iou, 0, 1);
  add_limit("--max-detections", arguments.max_detections, "For each image", defaults.max_detections,
            1, kMaxDetections);
  command.add_flag("--overwrite", arguments.overwrite, "Replace files that Ferrule did not write");
}

template <int kDefaultSeconds>
void add_measurement(CLI::App& command, Arguments& arguments) {
  add_workload(command, arguments,
               add(command, "IMAGE", "", arguments.images, "JPEG, PNG or BMP")->expected(1));
  add(command, "--seconds", "S", arguments.seconds,
      fmt::format("How long to measure. Default: {}", kDefaultSeconds))
      ->check(between(0, 86'400));
}

void add_run(CLI::App& command, Arguments& arguments) {
  CLI::Option* images =
      add(command, "IMAGE", "", arguments.images, "JPEG, PNG or BMP files, or folders of them")
          ->allow_extra_args();
  add_decoding(command, arguments, images, {});
  add(command, "--draw", "PATH", arguments.draw,
      "Draw the results in a .jpg, .png or .bmp, or a folder for several images")
      ->needs(images);
  add(command, "--output", "F.npz", arguments.output, "Save the raw outputs by name, for NumPy");
  command.parse_complete_callback([&] {
    if (arguments.draw == "" || arguments.output == "") {
      throw CLI::ValidationError(arguments.draw == "" ? "--draw" : "--output", "needs a path");
    }
    if (arguments.output && image_format_of(*arguments.output)) {
      throw CLI::ValidationError("--output", "writes a .npz file; for a picture, use --draw");
    }
    if (arguments.output &&
        (arguments.images.size() > 1 || std::ranges::any_of(arguments.images, is_folder))) {
      throw CLI::ValidationError("--output", "holds the outputs for one image, not several");
    }
  });
}

void add_eval(CLI::App& command, Arguments& arguments) {
  CLI::Option* data =
      add(command, "--data", "DIR", arguments.data,
          "Images, with class folders, a labels file, YOLO labels, COCO JSON or masks")
          ->required();
  add(command, "--annotations", "PATH", arguments.annotations,
      "The labels file, JSON, or folder of labels or masks, if it is elsewhere");
  add_decoding(
      command, arguments, data,
      {.min_score = kEvalMinScore, .max_iou = kEvalMaxIou, .max_detections = kEvalMaxDetections});
  add(command, "--detections", "F.json", arguments.detections, "Save the boxes as COCO results");
}

void add_compile(CLI::App& command, Arguments& arguments) {
  add(command, "-o,--output", "F.ferrule", arguments.output, "The bundle to write")->required();
  add_compilation(command, arguments.session);
  add(command, "--preset", "NAME|F.toml", arguments.preset,
      "Keep this recipe for images in the bundle: " + preset_names());
  add(command, "--labels", "FILE", arguments.labels, "Keep these class names, one a line");
  command.add_flag("--overwrite", arguments.overwrite, "Replace a file that is not a bundle");
  command.parse_complete_callback([&] {
    if (arguments.output == "") throw CLI::ValidationError("--output", "needs a path");
  });
}

struct Command {
  std::string name;
  ExitCode (*act)(const Arguments& arguments);
  std::string purpose;
  std::vector<std::string> examples;
  void (*add_flags)(CLI::App& command, Arguments& arguments) = nullptr;
};

std::vector<Command> commands() {
  return {
      {"run",
       run,
       "Find objects or classes in images, or compute raw tensors",
       {"run yolov8n.tflite street.jpg --preset yolov8 --draw boxes.jpg",
        "run resnet.onnx photos/*.jpg --preset imagenet --labels names.txt --json",
        "run model.onnx --input left=a.npy --input right=b.npy --output y.npz"},
       add_run},
      {"bench",
       bench,
       "Measure load time, latency and memory",
       {"bench model.onnx --threads 2 --seconds 10",
        "bench yolov8n.tflite street.jpg --preset yolov8 --json"},
       add_measurement<kBenchSeconds>},
      {"profile",
       profile,
       "Show each layer's kernel and time",
       {"profile model.tflite --threads 1", "profile model.onnx --shape images=1x3x320x320 --json"},
       add_measurement<kProfileSeconds>},
      {"eval",
       eval,
       "Measure top-1, mAP or mIoU on labelled images",
       {"eval yolov8n.tflite --data coco128",
        "eval yolov5n.onnx --data val2017 --annotations instances_val2017.json --json",
        "eval resnet.onnx --data imagenet/val --preset imagenet --labels synsets.txt"},
       add_eval},
      {"compile",
       compile,
       "Write a bundle that loads at once, and is accepted wherever a model is",
       {"compile yolov8n.tflite -o yolov8n.ferrule --preset yolov8",
        "compile model.onnx -o model.ferrule --shape images=1x3x320x320 --threads 2 --tuning 3"},
       add_compile},
      {"info",
       info,
       "Describe a model's inputs, outputs and operators",
       {"info model.tflite", "info model.onnx --shape images=1x3x320x320 --json"}}};
}

CLI::App& add_command(CLI::App& app, const Command& facts, Arguments& arguments) {
  CLI::App& command = *app.add_subcommand(facts.name, facts.purpose);
  command.footer(fmt::format("Examples:\n  ferrule {}", fmt::join(facts.examples, "\n  ferrule ")));
  add(command, "MODEL", "", arguments.model, "An ONNX or TFLite file, or a bundle")->required();
  if (facts.add_flags != nullptr) facts.add_flags(command, arguments);
  add(command, "--shape", "[NAME=]1x3x320x320", arguments.shapes, "Bind an input's open dimensions")
      ->check(check_shape);
  add(command, "--signature", "NAME", arguments.signature, "Which of a TFLite file's entry points");
  command.add_flag("--json", arguments.json, "Print one JSON object");
  return command;
}

ExitCode dispatch(int argc, char** argv) {
  Arguments arguments;
  ExitCode code = ExitCode::kSuccess;
  CLI::App app("Ferrule runs neural networks on edge devices, and shows where every layer ran.",
               "ferrule");
  app.set_version_flag("--version", "ferrule " FERRULE_VERSION);
  app.footer("`ferrule COMMAND --help` has each command's flags and examples.");
  app.get_formatter()->column_width(36);
  app.require_subcommand(0, 1);
  for (const Command& command : commands()) {
    add_command(app, command, arguments).callback([&, act = command.act] {
      code = act(arguments);
    });
  }

  try {
    app.parse(argc, argv);
    if (app.get_subcommands().empty()) throw CLI::RequiredError("A command");
  } catch (const CLI::Success& request) {
    app.exit(request);  // Prints the help or the version.
  } catch (const CLI::ParseError& error) {
    print_error(fmt::format("{} (see --help)", error.what()));
    return ExitCode::kUsage;
  }
  return code;
}

}  // namespace
}  // namespace ferrule::cli

int main(int argc, char** argv) {
  using ferrule::cli::ExitCode;
  try {
    return static_cast<int>(ferrule::cli::dispatch(argc, argv));
  } catch (const std::bad_alloc&) {
    ferrule::cli::print_error("out of memory");
  } catch (const std::exception& error) {
    ferrule::cli::print_error(error.what());
  }
  return static_cast<int>(ExitCode::kFailure);
}
