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
  std::vector<std::string> sources = workload.source_files();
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

/// Saves the last run's outputs, if `--output` asks for them.
void save_outputs(const Arguments& arguments, const Workload& workload) {
  if (const auto& path = arguments.output) {
    blaming(*path, [&] { write_file(*path, encode_npz(workload.outputs())); });
  }
}

ExitCode run_tensors(const Arguments& arguments, Workload& workload) {
  prepare_to_write(arguments, workload, {});
  workload.run();
  workload.note_slow_layers();
  save_outputs(arguments, workload);
  if (arguments.output && !arguments.json) return ExitCode::kSuccess;

  TensorsReport report{workload.conditions()};
  for (const auto& [name, tensor] : workload.outputs()) {
    report.outputs.push_back({{name, tensor.type()}, summarize_values(tensor)});
  }
  print_report(arguments, report);
  return ExitCode::kSuccess;
}

ExitCode run_images(const Arguments& arguments, Workload& workload) {
  const Decoder decoder = workload.make_decoder();
  std::vector<Photo> photos = find_photos(arguments);
  if (arguments.draw) name_pictures(arguments, photos);
  prepare_to_write(arguments, workload, photos);
  workload.note_slow_layers();

  ImagesReport report{workload.conditions(), decoder.task()};
  for (const Photo& photo : photos) {
    std::optional<Image> image;
    try {
      image = read_image(photo.path);
    } catch (const Error& error) {  // One bad file should not cost the user the others' results.
      print_error(error.what());
      continue;
    }
    const Findings findings = workload.examine(*image, decoder);
    save_outputs(arguments, workload);
    const ImageResult result{photo.path, findings.size, findings.predictions};
    if (arguments.draw) {
      draw_findings(*image, findings);
      blaming(photo.picture, [&] {
        write_file(photo.picture, encode_image(*image, *image_format_of(photo.picture)));
      });
    }
    report.results.push_back(result);
    // Text comes as each image is done; JSON has to wait for them all.
    if (!arguments.json) print_report(arguments, ImagesReport{{}, report.task, {result}});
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
