#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// The pieces of the text files that come with models and datasets.

namespace ferrule {

/// The limit on label, preset and metadata files.
inline constexpr int64_t kMaxTextBytes = int64_t{16} << 20;

/// The trimmed lines of UTF-8 text, blank ones too, whatever ends them.
std::vector<std::string_view> split_lines(std::string_view text);

/// Without spaces and tabs at either end.
std::string_view trimmed(std::string_view text);

/// Changes ASCII letters alone.
std::string lower_case(std::string text);

/// The finite number that is all of `text`.
std::optional<double> parse_number(std::string_view text);

}  // namespace ferrule
