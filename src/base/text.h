#pragma once

#include <string>
#include <string_view>

namespace ferrule {

/// `text` with its control characters spelled as \xNN, so that a name from a file can neither
/// break a line nor command a terminal.
std::string printable(std::string_view text);

}  // namespace ferrule
