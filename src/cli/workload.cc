#include "cli/workload.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "cli/console.h"
#include "cli/files.h"
#include "cli/inputs.h"
#include "cli/recipe.h"
#include "cli/stopwatch.h"

namespace ferrule::cli {

namespace {

/// Binds the open sides of an NCHW or NHWC input, and leaves its batch at one.
Shape with_sides(Shape shape, ImageSize size) {
  const size_t height = shape[1] == kUnbound ? 1 : 2;
  shape[0] = 1;
  shape[height] = size.height;
  shape[height + 1] = size.width;
  return shape;
}

bool has_open_sides(const Shape& shape) {
  return shape.size() == 4 && shape[2] == kUnbound &&
         (shape[1] == kUnbound) != (shape[3] == kUnbound);
}

}  // namespace

template <class Body>
void Workload::load(Body body) {
  const Stopwatch stopwatch;
  blaming(arguments_.model, body);
  load_ms_ += stopwatch.ms();
}

Workload::Workload(const Arguments& arguments, Missing missing) : arguments_(arguments) {
  std::map<std::string, std::string> files;
  std::map<std::string, Shape> shapes;
  load([&] {
    program_ = std::make_shared<Program>(open_model(arguments));
    session_.emplace(program_, arguments.session);
    files = by_input(program_->model(), "--input", arguments.inputs);
    shapes = given_shapes(program_->model(), arguments.shapes);
  });
  const Model& model = program_->model();
  const bool has_images = !arguments.images.empty() || arguments.data;
  std::optional<ImageSize> size;
  if (has_images) {
    ChosenRecipe chosen = choose_recipe(arguments, model);
    recipe_ = std::move(chosen.recipe);
    size = chosen.size;
    const size_t left = model.inputs().size() - files.size();
    require(left == 1, "{}: images need exactly one input that has no --input, but there are {}",
            arguments_.model, left);
  }

  std::map<std::string, Tensor> tensors;
  for (const InputSpec& input : model.inputs()) {
    const auto file = files.find(input.name);
    if (file == files.end()) {
      require(has_images || missing == Missing::kRandom,
              "{}: the input '{}' needs an image or --input", arguments_.model, input.name);
      if (size && !input.usual_shape && has_open_sides(input.shape))
        shapes.emplace(input.name, with_sides(input.shape, *size));
      continue;
    }
    const std::string& path = input_files_.emplace_back(file->second);
    const Shape& shape = (tensors[input.name] = read_input(path, input)).shape();
    const Shape& wanted = shapes.emplace(input.name, shape).first->second;
    require(shape == wanted, "{}: has the shape {}, but --shape gives {}", path, to_string(shape),
            to_string(wanted));
  }
  load([&] { signature_ = session_->prepare(input_shapes(model, shapes)); });
  print_note(session_->origin().note);
  if (session_->fast_math()) print_note("fast math is on, so floats may round more loosely");
  if (session_->fp16() == "on") print_note("fp16 is on, so convolutions keep about three digits");
  if (session_->fp16() == "unavailable")
    print_note("fp16 is not used: this backend or CPU lacks it");

  for (const NamedType& input : signature_.inputs) {
    inputs_.push_back(blaming(arguments_.model, [&] {
      if (tensors.contains(input.name)) return tensors[input.name];
      return has_images ? image_input(input) : random_input(input.type, inputs_.size());
    }));
  }
}

Workload::Workload(const Workload& original)
    : arguments_(original.arguments_),
      program_(original.program_),
      recipe_(original.recipe_),
      session_(std::in_place, program_, arguments_.session),
      signature_(original.signature_),
      inputs_(original.inputs_) {
  if (!original.preprocessor_) return;
  const Tensor& shared = original.preprocessor_->tensor();
  *std::ranges::find(inputs_, shared.data(), &Tensor::data) =
      preprocessor_.emplace(recipe_, shared.type()).tensor();
}

std::unique_ptr<Workload> Workload::twin() const {
  return std::unique_ptr<Workload>(new Workload(*this));
}

Tensor Workload::image_input(const NamedType& input) {
  with_context(fmt::format("input '{}'", input.name),
               [&] { preprocessor_.emplace(recipe_, input.type); });
  print_note(preprocessor_->note());
  return preprocessor_->tensor();
}

Decoder Workload::make_decoder() {
  std::vector<NamedType> outputs = signature_.outputs;
  if (signature_.data_dependent) {
    run();
    for (size_t i = 0; i < outputs.size(); ++i) outputs[i].type = outputs_[i].type();
  }
  std::vector<TensorType> types;
  std::vector<std::string> names;
  for (const NamedType& output : outputs) {
    types.push_back(output.type);
    names.push_back(fmt::format("'{}' ({})", output.name, to_string(output.type.shape)));
  }
  const std::string context =
      fmt::format("{}: output {}{}", arguments_.model, fmt::join(names, ", "),
                  arguments_.labels ? " with " + *arguments_.labels : "");
  Decoder decoder =
      blaming(context, [&] { return Decoder(recipe_, types, preprocessor_->size()); });
  print_note(decoder.note());
  return decoder;
}

Findings Workload::examine(const Image& image, const Decoder& decoder) {
  const Framing framing = show(image);
  session_->reset_state();
  run();
  return blaming(arguments_.model, [&] { return decoder.decode(outputs_, framing); });
}

void Workload::run() {
  outputs_ = blaming(arguments_.model, [&] { return session_->run(inputs_); });
}

std::vector<NpzEntry> Workload::outputs() const {
  std::vector<NpzEntry> named;
  for (const Tensor& output : outputs_)
    named.push_back({signature_.outputs[named.size()].name, output});
  return named;
}

std::vector<std::string> Workload::source_files() const {
  std::vector<std::string> files = model_files(arguments_, program_->model());
  files.insert(files.end(), input_files_.begin(), input_files_.end());
  return files;
}

double Workload::timed_run() {
  const Stopwatch stopwatch;
  run();
  return stopwatch.ms();
}

Placement Workload::profile(int runs) {
  return blaming(arguments_.model, [&] { return session_->profile(inputs_, runs); });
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

RunConditions Workload::conditions() const { return conditions_of(*session_, arguments_.model); }

}  // namespace ferrule::cli
