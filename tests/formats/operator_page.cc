// Prints docs/operators.md from the importers' tables.

#include <fmt/core.h>

#include <map>
#include <string_view>

#include "formats/onnx/control_flow.h"
#include "formats/tflite/import.h"
#include "formats/tflite/translation.h"

namespace {

using Notes = std::map<std::string_view, std::string_view>;

template <class Mappings>
Notes with(Notes notes, const Mappings& mappings) {
  for (const auto& [op, mapping] : mappings) notes[op] = mapping.limits;
  return notes;
}

void print_table(std::string_view format, const Notes& operators) {
  fmt::print("\n## {}\n\n{} operators.\n\n| Operator | Notes |\n|---|---|\n", format,
             operators.size());
  for (const auto& [op, notes] : operators) {
    fmt::print("| `{}` | {}{}|\n", op, notes, notes.empty() ? "" : " ");
  }
}

}  // namespace

int main() {
  using namespace ferrule;
  fmt::print(
      "# Operators\n\n"
      "`make docs` writes this page from the importers' tables. [Models](models.md) has the "
      "element "
      "types\nand limits that hold for all operators, and `ferrule profile` shows which layers of "
      "a "
      "model have\nfast kernels.\n");
  print_table("ONNX", with(with({}, onnx::mappings()), onnx::control_flow_mappings()));
  print_table("TFLite", with(tflite::structural_operators(), tflite::mappings()));
}
