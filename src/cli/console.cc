#include "cli/console.h"

#include <cerrno>
#include <cstdio>
#include <system_error>

#include "base/error.h"
#include "base/text.h"

namespace ferrule::cli {

void print_report(const Arguments& arguments, const Report& report) {
  const std::string text = arguments.json ? to_json(report) : to_text(report);
  if (std::fputs(text.c_str(), stdout) == EOF || std::fflush(stdout) != 0) {
    fail("cannot write the results: {}", std::generic_category().message(errno));
  }
}

void print_note(std::string_view message) {
  if (!message.empty()) std::fprintf(stderr, "note: %s\n", printable(message).c_str());
}

void print_error(std::string_view message) {
  std::fprintf(stderr, "error: %s\n", printable(message).c_str());
}

}  // namespace ferrule::cli
