#include "cli/workload.h"

#include <algorithm>
#include <map>

#include "cli/console.h"
#include "cli/files.h"
#include "cli/inputs.h"
#include "cli/stopwatch.h"

namespace ferrule::cli {

template <class Body>
void Workload::load(Body body) {
  const Stopwatch stopwatch;
  blaming(path_, body);
  load_ms_ += stopwatch.ms();
}

Workload::Workload(const Arguments& arguments, Missing missing) : path_(arguments.model) {
  std::map<std::string, std::string> files;
  std::map<std::string, Shape> shapes;
  load([&] {
    session_.emplace(load_model(path_), arguments.session);
    files = by_input(session_->model(), "--input", arguments.inputs);
    shapes = given_shapes(session_->model(), arguments.shapes);
  });
  const Model& model = session_->model();
  const bool has_images = !arguments.images.empty();
  if (has_images) {
    recipe_ = read_recipe(arguments);
    const size_t left = model.inputs().size() - files.size();
    require(left == 1, "{}: images need exactly one input that has no --input, but there are {}",
            path_, left);
  }

  std::map<std::string, Tensor> tensors;
  for (const InputSpec& input : model.inputs()) {
    const auto file = files.find(input.name);
    if (file == files.end()) {
      require(has_images || missing == Missing::kRandom,
              "{}: the input '{}' needs an image or --input", path_, input.name);
      continue;
    }
    const std::string& path = input_files_.emplace_back(file->second);
    const Shape& shape = (tensors[input.name] = read_input(path, input)).shape();
    const Shape& wanted = shapes.emplace(input.name, shape).first->second;
    require(shape == wanted, "{}: has the shape {}, but --shape gives {}", path, to_string(shape),
            to_string(wanted));
  }
  load([&] { signature_ = session_->prepare(input_shapes(model, shapes)); });

  for (const NamedType& input : signature_.inputs) {
    inputs_.push_back(blaming(path_, [&] {
      if (tensors.contains(input.name)) return tensors[input.name];
      return has_images ? image_input(input) : random_input(input.type, inputs_.size());
    }));
  }
}

Tensor Workload::image_input(const NamedType& input) {
  with_context(fmt::format("input '{}'", input.name),
               [&] { preprocessor_.emplace(recipe_, input.type); });
  print_note(preprocessor_->note());
  return preprocessor_->tensor();
}

std::span<const Tensor> Workload::run() {
  return blaming(path_, [&] { return session_->run(inputs_); });
}

double Workload::timed_run() {
  const Stopwatch stopwatch;
  run();
  return stopwatch.ms();
}

Placement Workload::profile(int runs) {
  return blaming(path_, [&] { return session_->profile(inputs_, runs); });
}

void Workload::note_slow_layers() const {
  constexpr std::string_view kSlowBackend = "reference";
  if (session_->backend() == kSlowBackend) return;
  const std::vector<LayerPlacement> layers = session_->placement().layers;
  const auto slow = std::ranges::count(layers, kSlowBackend, &LayerPlacement::backend);
  if (slow == 0) return;
  print_note(
      fmt::format("slow reference kernels run {} of the {} layers; `ferrule profile` says why",
                  slow, layers.size()));
}

RunConditions Workload::conditions() const {
  return {path_, std::string(session_->backend()), std::string(session_->device_detail()),
          session_->threads(), std::string(session_->verdict())};
}

}  // namespace ferrule::cli
