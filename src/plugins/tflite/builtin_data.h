#pragma once

#include <string_view>
#include <vector>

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

/// The subgraphs that an operator calls, from the same struct.
std::vector<int> callees_of(std::string_view op, const void* data);

}  // namespace ferrule::delegate
