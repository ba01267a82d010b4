#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cli/commands.h"
#include "formats/model.h"
#include "graph/tensor.h"

namespace ferrule::cli {

/// The command line's model, through the entry point of `--signature`. Errors give the cause alone.
std::shared_ptr<const Model> open_model(const Arguments& arguments);

/// The files that the model and its recipe are read from.
std::vector<std::string> model_files(const Arguments& arguments, const Model& model);

/// "1x3x320x320", if every extent is positive.
std::optional<Shape> parse_shape(std::string_view text);

/// The values of a repeated `flag`, by the name of the input that each is for. Each is NAME=VALUE,
/// or VALUE alone for a model with one input. Throws if an input is unknown or given twice.
std::map<std::string, std::string> by_input(const Model& model, std::string_view flag,
                                            std::span<const std::string> values);

/// What `--shape` gives. Each must end in a shape that parse_shape accepts.
std::map<std::string, Shape> given_shapes(const Model& model, std::span<const std::string> values);

/// resolve_shapes, with errors that point to the flag.
std::vector<Shape> input_shapes(const Model& model, const std::map<std::string, Shape>& given);

/// Reads the .npy file at `path`. Throws unless it fits `input`.
Tensor read_input(const std::string& path, const InputSpec& input);

/// Seeded noise: any byte, or reals in [0, 1). Wider plain integers, often indices, are all 0.
Tensor random_input(const TensorType& type, uint32_t seed);

}  // namespace ferrule::cli
