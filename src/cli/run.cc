#include <filesystem>
#include <system_error>

#include "base/file.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/destinations.h"
#include "cli/files.h"
#include "cli/workload.h"
#include "formats/npy/npz.h"
#include "vision/decoder.h"
#include "vision/draw.h"
#include "vision/folder.h"

namespace ferrule::cli {
namespace {

namespace fs = std::filesystem;

struct Photo {
  fs::path path;
  fs::path name;        ///< Within the folder that the user named, or else its own.
  std::string picture;  ///< Where `--draw` puts its results.
};

std::vector<Photo> find_photos(const Arguments& arguments) {
  std::vector<Photo> photos;
  for (const fs::path given : arguments.images) {
    if (!is_folder(given)) {
      photos.push_back({given, given.filename()});
      continue;
    }
    const ImageListing listing = list_images(given, arguments.draw.value_or(""));
    print_note(listing.note);
    for (const fs::path& path : listing.images) {
      photos.push_back({path, path.lexically_relative(given)});
    }
  }
  return photos;
}

void name_pictures(const Arguments& arguments, std::span<Photo> photos) {
  const fs::path draw = *arguments.draw;
  if (draw.has_filename() && !is_folder(draw)) {
    const bool names_picture = image_format_of(draw).has_value();
    if (photos.size() == 1 && !is_folder(arguments.images.front())) {
      require(names_picture, "{}: --draw needs .jpg, .png or .bmp, or a folder with a final '/'",
              draw.string());
      photos.front().picture = draw;
      return;
    }
    require(!names_picture, "{}: --draw needs a folder for several images", draw.string());
  }
  for (Photo& photo : photos) {
    photo.picture = (draw / photo.name).concat(image_format_of(photo.name) ? "" : ".jpg");
  }
}

void prepare_to_write(const Arguments& arguments, const Workload& workload,
                      std::span<const Photo> photos) {
  std::vector<std::string> sources = workload.input_files();
  std::vector<Destination> destinations;
  for (const Photo& photo : photos) {
    sources.push_back(photo.path);
    if (arguments.draw) destinations.push_back({photo.picture, is_our_image});
  }
  if (arguments.output) destinations.push_back({*arguments.output, is_our_npz});
  check_destinations(arguments, destinations, sources);

  for (const Photo& photo : photos) {
    if (!arguments.draw || photo.picture == arguments.draw) break;
    const fs::path folder = fs::path(photo.picture).parent_path();
    std::error_code error;
    fs::create_directories(folder, error);
    if (error) fail("{}: cannot create the folder: {}", folder.string(), error.message());
  }
  for (const Destination& destination : destinations) check_writable(destination.path);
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
  std::vector<Photo> photos = find_photos(arguments);
  if (arguments.draw) name_pictures(arguments, photos);
  prepare_to_write(arguments, workload, photos);
  workload.note_slow_layers();

  ImagesReport report{workload.conditions(), decoder.detects()};
  for (const Photo& photo : photos) {
    std::optional<Image> image;
    try {
      image = read_image(photo.path);
    } catch (const Error& error) {  // One bad file should not cost the user the others' results.
      print_error(error.what());
      continue;
    }
    const Framing framing = workload.show(*image);
    const Tensor& output = infer(arguments, workload).front();
    const ImageResult result{photo.path, image->size(), blaming(arguments.model, [&] {
                               return decoder.decode(output, framing);
                             })};
    if (arguments.draw) {
      draw_predictions(*image, result.predictions);
      blaming(photo.picture, [&] {
        write_file(photo.picture, encode_image(*image, *image_format_of(photo.picture)));
      });
    }
    report.results.push_back(result);
    // Text comes as each image is done; JSON has to wait for them all.
    if (!arguments.json) print_report(arguments, ImagesReport{{}, report.detections, {result}});
  }
  if (arguments.json && !report.results.empty()) print_report(arguments, report);
  return report.results.size() == photos.size() ? ExitCode::kSuccess : ExitCode::kFailure;
}

}  // namespace

ExitCode run(const Arguments& arguments) {
  Workload workload(arguments, Workload::Missing::kError);
  return arguments.images.empty() ? run_tensors(arguments, workload)
                                  : run_images(arguments, workload);
}

}  // namespace ferrule::cli
