#include <filesystem>
#include <system_error>

#include "base/file.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/files.h"
#include "cli/workload.h"
#include "formats/npy/npz.h"
#include "vision/decoder.h"
#include "vision/draw.h"
#include "vision/preset.h"

namespace ferrule::cli {
namespace {

namespace fs = std::filesystem;

/// Where `--draw` puts each image's picture, if anywhere.
std::vector<std::string> picture_paths(const Arguments& arguments) {
  if (!arguments.draw) return {};
  const fs::path draw = *arguments.draw;
  std::error_code ignored;
  if (draw.has_filename() && !fs::is_directory(draw, ignored)) {
    const bool names_picture = image_format_of(draw).has_value();
    if (arguments.images.size() == 1) {
      require(names_picture, "{}: --draw needs .jpg, .png or .bmp, or a folder with a final '/'",
              draw.string());
      return {draw};
    }
    require(!names_picture, "{}: --draw needs a folder for several images", draw.string());
  }
  std::vector<std::string> paths;
  paths.reserve(arguments.images.size());
  for (const fs::path image : arguments.images) {
    paths.push_back(draw / image.filename().concat(image_format_of(image) ? "" : ".jpg"));
  }
  return paths;
}

/// Makes sure that no result will be lost, or cost the user a file, before any is computed.
void prepare_to_write(const Arguments& arguments, const Workload& workload,
                      std::vector<std::string> results) {
  std::vector<std::string> sources = workload.input_files();
  sources.push_back(arguments.model);
  sources.insert(sources.end(), arguments.images.begin(), arguments.images.end());
  if (arguments.preset && !builtin_preset(*arguments.preset)) sources.push_back(*arguments.preset);
  if (arguments.labels) sources.push_back(*arguments.labels);
  const bool into_folder = !results.empty() && results.front() != arguments.draw;
  if (arguments.output) results.push_back(*arguments.output);

  check_distinct(results, sources);
  std::error_code error;
  if (into_folder) fs::create_directories(*arguments.draw, error);
  if (error) fail("{}: cannot create the folder: {}", *arguments.draw, error.message());
  for (const std::string& result : results) check_writable(result);
}

/// Runs the model, and saves its outputs if `--output` asks for them.
std::span<const Tensor> infer(const Arguments& arguments, Workload& workload) {
  const std::span<const Tensor> outputs = workload.run();
  if (const auto& path = arguments.output) {
    std::vector<NpzEntry> entries;
    for (size_t i = 0; i < outputs.size(); ++i) {
      entries.push_back({workload.outputs()[i].name, outputs[i]});
    }
    blaming(*path, [&] { write_file(*path, encode_npz(entries)); });
  }
  return outputs;
}

ExitCode run_tensors(const Arguments& arguments, Workload& workload) {
  prepare_to_write(arguments, workload, {});
  workload.note_slow_layers();
  const std::span<const Tensor> outputs = infer(arguments, workload);
  if (arguments.output && !arguments.json) return ExitCode::kSuccess;

  TensorsReport report{workload.conditions()};
  for (size_t i = 0; i < outputs.size(); ++i) {
    report.outputs.push_back({workload.outputs()[i], summarize_values(outputs[i])});
  }
  print_report(arguments, report);
  return ExitCode::kSuccess;
}

Decoder make_decoder(const Arguments& arguments, const Workload& workload) {
  const std::vector<NamedType>& outputs = workload.outputs();
  require(outputs.size() == 1, "{}: the preset decodes one output, but the model has {}",
          arguments.model, outputs.size());
  const std::string labelled = arguments.labels ? " with " + *arguments.labels : "";
  return blaming(fmt::format("{}: output '{}'{}", arguments.model, outputs[0].name, labelled), [&] {
    return Decoder(workload.recipe(), outputs[0].type, workload.image_size());
  });
}

ExitCode run_images(const Arguments& arguments, Workload& workload) {
  const Decoder decoder = make_decoder(arguments, workload);
  const std::vector<std::string> pictures = picture_paths(arguments);
  prepare_to_write(arguments, workload, pictures);
  workload.note_slow_layers();

  ImagesReport report{workload.conditions(), decoder.detects()};
  for (size_t i = 0; i < arguments.images.size(); ++i) {
    std::optional<Image> image;
    try {
      image = read_image(arguments.images[i]);
    } catch (const Error& error) {  // One bad file should not cost the user the others' results.
      print_error(error.what());
      continue;
    }
    const Framing framing = workload.show(*image);
    const Tensor& output = infer(arguments, workload).front();
    const ImageResult result{arguments.images[i], image->size(), blaming(arguments.model, [&] {
                               return decoder.decode(output, framing);
                             })};
    if (arguments.draw) {
      draw_predictions(*image, result.predictions);
      blaming(pictures[i], [&] {
        write_file(pictures[i], encode_image(*image, *image_format_of(pictures[i])));
      });
    }
    report.results.push_back(result);
    // Text comes as each image is done; JSON has to wait for them all.
    if (!arguments.json) print_report(arguments, ImagesReport{{}, report.detections, {result}});
  }
  if (arguments.json && !report.results.empty()) print_report(arguments, report);
  return report.results.size() == arguments.images.size() ? ExitCode::kSuccess : ExitCode::kFailure;
}

}  // namespace

ExitCode run(const Arguments& arguments) {
  Workload workload(arguments, Workload::Missing::kError);
  return arguments.images.empty() ? run_tensors(arguments, workload)
                                  : run_images(arguments, workload);
}

}  // namespace ferrule::cli
