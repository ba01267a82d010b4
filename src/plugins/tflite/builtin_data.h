#pragma once

#include <string_view>

#include "formats/tflite/options.h"
#include "plugins/tflite/tables.h"

namespace ferrule::delegate {

struct OptionsTable {
  tflite::OptionsType type{};
  Offset table;
};

/// Turns the struct in which TFLite keeps a builtin operator's options back into the table that it
/// was read from. `data` may be null. Throws if it cannot be sure of them.
OptionsTable write_options(TableWriter& writer, std::string_view op, int version, const void* data);

}  // namespace ferrule::delegate
