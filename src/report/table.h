#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ferrule {

/// Text in aligned columns.
class TextTable {
 public:
  /// `alignments` has a '<' or '>' for each column.
  explicit TextTable(std::string_view alignments) : alignments_(alignments) {}

  /// Adds a row of at most that many cells, which are made printable.
  void add(std::vector<std::string> cells);

  /// A line a row, after `indent`. Columns with nothing in them take no room.
  std::string render(std::string_view indent = "") const;

 private:
  std::string alignments_;
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace ferrule
