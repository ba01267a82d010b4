#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace ferrule {

/// `text` with its control characters spelled as \xNN, so that a name from a file can neither
/// break a line nor command a terminal.
std::string printable(std::string_view text);

/// "1 layer", "2 layers".
std::string counted(int64_t count, std::string_view noun);

/// 524288 for "512K". Nothing unless it is a positive count with at most one of K, M and G.
std::optional<int64_t> parse_bytes(std::string_view text);

}  // namespace ferrule
