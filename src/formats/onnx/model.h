#pragma once

#include <memory>

#include "base/file.h"
#include "formats/model.h"

namespace ferrule::onnx {

std::shared_ptr<const Model> read_model(const Blob& file, const DataOrigin& data);

}  // namespace ferrule::onnx
