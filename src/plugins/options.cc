#include "plugins/options.h"

#include <fmt/format.h>
#include <strings.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <fstream>
#include <functional>
#include <sstream>

#include "base/error.h"
#include "base/text.h"

namespace ferrule::plugin {
namespace {

namespace fs = std::filesystem;

bool flag_from(const std::string& text) {
  const auto is = [&](const char* word) { return strcasecmp(text.c_str(), word) == 0; };
  require(is("1") || is("true") || is("0") || is("false"), "is not true, false, 1 or 0");
  return is("1") || is("true");
}

int number_from(std::string_view text, int most) {
  int number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  require(error == std::errc{} && end == text.end() && number >= 0 && number <= most,
          "is not a number from 0 to {}", most);
  return number;
}

std::vector<int> cpus_from(const std::string& text) {
  std::vector<int> cpus;
  std::istringstream list(text);
  for (std::string item; std::getline(list, item, ',');) {
    cpus.push_back(number_from(item, CPU_SETSIZE - 1));
  }
  const ThreadPool trial(1, cpus);
  return cpus;
}

std::string backend_from(const std::string& text) {
  const std::vector<std::string> names = backend_names();
  require(std::ranges::count(names, text) > 0, "is not one of {}", fmt::join(names, ", "));
  return text;
}

std::optional<int64_t> workspace_from(const std::string& text) {
  const std::optional<int64_t> bytes = parse_bytes(text);
  require(bytes || text == "0", "is not a size like 300000, 512K or 4M");
  return bytes;
}

/// The application may change its folder before the path is used.
fs::path path_from(const std::string& text) { return text.empty() ? "" : fs::absolute(text); }

/// A plugin is not told where its model is, so it spares every file that cannot be a report.
fs::path report_from(const std::string& text) {
  fs::path path = path_from(text);
  if (path.empty()) return path;
  std::error_code error;
  require(
      fs::is_directory(path.parent_path(), error) && access(path.parent_path().c_str(), W_OK) == 0,
      "is not in a folder that can be written");
  if (!fs::exists(path, error)) return path;
  require(fs::is_regular_file(path, error), "is not a regular file");
  char first = '{';
  std::ifstream(path) >> first;
  require(first == '{', "is a file that holds no report, and would be replaced");
  return path;
}

}  // namespace

SessionOptions Options::on_new_pool(int usual_threads) const {
  SessionOptions result = session;
  const bool given = session.threads > 0 || !cpus.empty();
  result.pool = std::make_shared<ThreadPool>(
      given ? session.threads : std::clamp(usual_threads, 0, kMaxThreads), cpus);
  return result;
}

Options parse_options(const Settings& settings) {
  Options options;
  SessionOptions& session = options.session;
  using Text = const std::string&;
  const std::map<std::string_view, std::function<void(Text)>> setters{
      {"backend", [&](Text text) { session.backend = backend_from(text); }},
      {"cache_dir", [&](Text text) { session.cache_dir = path_from(text); }},
      {"cpus", [&](Text text) { options.cpus = cpus_from(text); }},
      {"enable_fp16", [&](Text text) { session.fp16 |= flag_from(text); }},
      {"fast_math", [&](Text text) { session.fast_math = flag_from(text); }},
      {"fp16", [&](Text text) { session.fp16 |= flag_from(text); }},
      {"lock_memory", [&](Text text) { session.lock_memory = flag_from(text); }},
      {"max_workspace", [&](Text text) { session.max_workspace = workspace_from(text); }},
      {"report", [&](Text text) { options.report = report_from(text); }},
      {"threads", [&](Text text) { session.threads = number_from(text, kMaxThreads); }},
      {"tuning", [&](Text text) { session.tuning = number_from(text, kMaxTuning); }},
      {"verbose", [&](Text text) { options.verbose = flag_from(text); }},
  };
  for (const auto& [name, text] : settings) {
    if (!setters.contains(name)) {
      std::vector<std::string_view> names;
      names.reserve(setters.size());
      for (const auto& setter : setters) names.push_back(setter.first);
      fail(Fault::kArgument, "Ferrule has no option '{}'; choose from {}", name,
           fmt::join(names, ", "));
    }
    try {
      setters.at(name)(text);
    } catch (const Error& error) {
      fail(Fault::kArgument, "Ferrule's option {}='{}': {}", name, text, error.what());
    }
  }
  return options;
}

}  // namespace ferrule::plugin
