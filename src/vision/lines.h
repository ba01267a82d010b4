#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

// The pieces of the text files that come with models and datasets.

namespace ferrule {

/// The limit on label, preset and metadata files.
inline constexpr int64_t kMaxTextBytes = int64_t{16} << 20;

/// The trimmed lines of UTF-8 text, blank ones too, whatever ends them.
std::vector<std::string_view> split_lines(std::string_view text);

/// Calls `read` with each of those that is not blank, and puts its number in front of any Error.
template <class Read>
void for_each_line(std::string_view text, Read read) {
  int64_t number = 0;
  for (const std::string_view line : split_lines(text)) {
    ++number;
    if (!line.empty()) with_context(fmt::format("line {}", number), [&] { read(line); });
  }
}

/// Without spaces and tabs at either end.
std::string_view trimmed(std::string_view text);

/// Changes ASCII letters alone.
std::string lower_case(std::string text);

/// The finite number that is all of `text`.
std::optional<double> parse_number(std::string_view text);

/// The whole number from 0 to 2^31 that is all of `text`, also if it is written like "3.0".
std::optional<int64_t> parse_index(std::string_view text);

}  // namespace ferrule
