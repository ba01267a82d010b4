#pragma once

#include <filesystem>
#include <vector>

#include "formats/model.h"
#include "formats/onnx/proto.h"

namespace ferrule::onnx {

struct DataFiles {
  ExternalData contents;
  std::vector<std::filesystem::path> paths;  ///< Of those that were read.
};

/// Finds the files that the tensors of `model` name, and points the tensors into the result. Throws
/// for a file outside the model's folder, or one that is not among those given.
DataFiles read_external_data(ModelProto& model, const DataOrigin& origin);

}  // namespace ferrule::onnx
