#pragma once

#include <filesystem>
#include <map>
#include <optional>

#include "base/file.h"
#include "formats/onnx/proto.h"

namespace ferrule::onnx {

/// Reads the files that the tensors of `model` name, and points the tensors into the result. Throws
/// for a file outside the folder of `model_path`, and for any file if there is no such path.
std::map<std::filesystem::path, Blob> read_external_data(
    ModelProto& model, const std::optional<std::filesystem::path>& model_path);

}  // namespace ferrule::onnx
