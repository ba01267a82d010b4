#pragma once

#include <string_view>

#include "cli/commands.h"
#include "report/report.h"

namespace ferrule::cli {

/// Writes to stdout, as text or JSON as `arguments` ask. Throws if not all of it arrives.
void print_report(const Arguments& arguments, const Report& report);

// One printable line on stderr. An empty note is none.
void print_note(std::string_view message);
void print_error(std::string_view message);

}  // namespace ferrule::cli
