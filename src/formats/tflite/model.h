#pragma once

#include <memory>

#include "base/file.h"
#include "formats/model.h"

namespace ferrule::tflite {

std::shared_ptr<const Model> read_model(const Blob& file);

/// Part of a model that TFLite has loaded. Its weights are `data`, and its inputs take any shape.
std::shared_ptr<const Model> read_part(const Blob& file, const ExternalData& data);

}  // namespace ferrule::tflite
