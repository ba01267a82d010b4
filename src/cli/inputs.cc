#include "cli/inputs.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <random>
#include <vector>

#include "base/file.h"
#include "cli/files.h"
#include "engine/bundle.h"
#include "formats/npy/npy.h"
#include "vision/preset.h"

namespace ferrule::cli {

std::shared_ptr<const Model> open_model(const Arguments& arguments) {
  const std::shared_ptr<const Model> model = ferrule::open_model(arguments.model);
  return arguments.signature ? model->with_signature(*arguments.signature) : model;
}

std::vector<std::string> model_files(const Arguments& arguments, const Model& model) {
  std::vector<std::string> files{arguments.model};
  for (const std::filesystem::path& file : model.data_files()) files.push_back(file);
  if (arguments.preset && !builtin_preset(*arguments.preset)) files.push_back(*arguments.preset);
  if (arguments.labels) files.push_back(*arguments.labels);
  return files;
}

std::optional<Shape> parse_shape(std::string_view text) {
  Shape shape;
  const char* const end = text.data() + text.size();
  for (const char* next = text.data();; ++next) {
    next = std::from_chars(next, end, shape.emplace_back()).ptr;
    if (shape.back() <= 0 || (next != end && *next != 'x')) return std::nullopt;
    if (next == end) return shape;
  }
}

std::map<std::string, std::string> by_input(const Model& model, std::string_view flag,
                                            std::span<const std::string> values) {
  std::vector<std::string> names;
  for (const InputSpec& input : model.inputs()) names.push_back(input.name);

  require(values.empty() || !names.empty(), "has no inputs for {}", flag);

  std::map<std::string, std::string> result;
  for (const std::string& value : values) {
    // Names and paths may both have a '=' of their own.
    const auto name =
        std::ranges::find_if(names, [&](const auto& n) { return value.starts_with(n + "="); });
    const bool named = name != names.end();
    std::error_code ignored;
    require(named || (names.size() == 1 && (value.find('=') == std::string::npos ||
                                            std::filesystem::exists(value, ignored))),
            "{} {} does not name one of the inputs: '{}'", flag, value, fmt::join(names, "', '"));
    const auto [entry, fresh] = named ? result.emplace(*name, value.substr(name->size() + 1))
                                      : result.emplace(names[0], value);
    require(fresh, "{} is given twice for the input '{}'", flag, entry->first);
  }
  return result;
}

std::map<std::string, Shape> given_shapes(const Model& model, std::span<const std::string> values) {
  std::map<std::string, Shape> shapes;
  for (const auto& [name, text] : by_input(model, "--shape", values)) {
    const std::optional<Shape> shape = parse_shape(text);
    require(shape.has_value(), "--shape {} is not a shape", text);
    shapes.emplace(name, *shape);
  }
  return shapes;
}

std::vector<Shape> input_shapes(const Model& model, const std::map<std::string, Shape>& given) {
  try {
    return resolve_shapes(model, given);
  } catch (const Error& error) {
    fail("{} (--shape and --input set shapes)", error.what());
  }
}

Tensor read_input(const std::string& path, const InputSpec& input) {
  return blaming(path, [&] {
    Tensor tensor = decode_npy(read_file(path));
    require(tensor.dtype() == input.element.dtype, "holds {}, but the input '{}' takes {}",
            name_of(tensor.dtype()), input.name, name_of(input.element.dtype));
    return tensor;
  });
}

Tensor random_input(const TensorType& type, uint32_t seed) {
  // Drawing from a few levels needs no wide copy of the tensor, which would count as peak memory.
  constexpr int kLevels = 256;
  std::array<double, kLevels> reals{};
  const int lowest_byte = type.dtype() == DType::kI8 ? -128 : 0;
  for (int i = 0; i < kLevels; ++i) {
    reals[i] = is_byte(type.dtype()) ? lowest_byte + i : static_cast<double>(i) / kLevels;
  }
  const bool scaled =
      type.element.quantized() && !is_byte(type.dtype()) && !type.quant().per_channel();
  const Tensor levels =
      Tensor::from_reals({scaled ? type.element : Element{type.dtype()}, {kLevels}}, reals);

  Tensor tensor(type);
  const int64_t size = size_of(type.dtype());
  std::mt19937 random(seed);
  for (int64_t i = 0, count = type.count(); i < count; ++i) {
    std::copy_n(levels.data() + random() % kLevels * size, size, tensor.data() + i * size);
  }
  return tensor;
}

}  // namespace ferrule::cli
