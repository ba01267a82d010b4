#include "vision/lines.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/error.h"

namespace ferrule {

std::vector<std::string_view> split_lines(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  require(text.find('\0') == std::string_view::npos, "is not UTF-8 text; save it as that");
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());

  std::vector<std::string_view> lines;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(line.size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<size_t>(text.size(), 1));
    lines.push_back(trimmed(line));
  }
  return lines;
}

std::string_view trimmed(std::string_view text) {
  text = text.substr(0, text.find_last_not_of(" \t") + 1);
  return text.substr(text.empty() ? 0 : text.find_first_not_of(" \t"));
}

std::string lower_case(std::string text) {
  for (char& c : text) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return text;
}

std::optional<double> parse_number(std::string_view text) {
  double value = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  if (error != std::errc{} || stop != end || !std::isfinite(value)) return std::nullopt;
  return value;
}

std::optional<int64_t> parse_index(std::string_view text) {
  const double value = parse_number(text).value_or(-1);
  if (value < 0 || value > 0x1p31 || value != std::round(value)) return std::nullopt;
  return static_cast<int64_t>(value);
}

}  // namespace ferrule
