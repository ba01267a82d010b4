#pragma once

#include <memory>

#include "base/file.h"
#include "formats/model.h"

namespace ferrule::tflite {

std::shared_ptr<const Model> read_model(const Blob& file);

}  // namespace ferrule::tflite
