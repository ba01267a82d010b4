#pragma once

#include "formats/tflite/flatbuffer.h"
#include "formats/tflite/schema.h"

namespace ferrule::tflite {

/// Reads the options of an Operator table. The result refers to the file's bytes.
Options parse_options(const Table& op);

}  // namespace ferrule::tflite
