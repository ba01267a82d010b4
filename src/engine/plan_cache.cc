#include "engine/plan_cache.h"

#include <algorithm>
#include <chrono>
#include <string>
#include <system_error>
#include <tuple>
#include <vector>

#include "base/error.h"
#include "base/file.h"
#include "engine/build_identity.h"
#include "engine/container.h"

namespace ferrule {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kEntryMagic =
    "\x89"
    "FERPLAN";
constexpr std::string_view kEntrySuffix = ".ferrule-plan";

/// Removes the drafts of writers that were killed, and the oldest entries of a folder that has
/// grown too large. Others may be doing the same, so any file may vanish meanwhile.
void tidy(const fs::path& folder, const fs::path& newest) {
  constexpr uintmax_t kMostBytes = uintmax_t{1} << 30;
  constexpr std::chrono::minutes kAbandoned(10);
  std::vector<std::tuple<fs::file_time_type, uintmax_t, fs::path>> entries;
  uintmax_t bytes = 0;
  std::error_code error;
  for (fs::directory_iterator file(folder, error); file != fs::end(file); file.increment(error)) {
    const fs::file_time_type written = file->last_write_time(error);
    const uintmax_t size = error ? 0 : file->file_size(error);
    if (error) continue;
    if (is_draft(*file) && fs::file_time_type::clock::now() - written > kAbandoned) {
      fs::remove(*file, error);
    } else if (file->path().extension() == kEntrySuffix) {
      bytes += size;
      if (*file != newest) entries.emplace_back(written, size, *file);
    }
  }
  std::ranges::sort(entries);
  for (const auto& [written, size, path] : entries) {
    if (bytes <= kMostBytes) return;
    fs::remove(path, error);
    bytes -= size;
  }
}

}  // namespace

CacheEntry::CacheEntry(const Digest& model, const Digest& input_types, const Target& target)
    : key_(digest_of(Archive::write(std::string(FERRULE_VERSION), model, input_types,
                                    target.backend, target.device_detail, target.options.threads,
                                    target.options.max_workspace, target.options.fast_math,
                                    target.options.fp16, target.tuning)
                         .fields.bytes())),
      path_(fs::path(target.cache_dir) / (to_string(key_) += kEntrySuffix)) {}

std::optional<CacheEntry::Contents> CacheEntry::read() const {
  try {
    const Container container(map_file(path_, Container::kMaxBytes), kEntryMagic);
    std::string build;
    Digest key;
    Archive::read(container.record(), build, key);
    if (build != build_identity() || key != key_) return {};
    container.verify(container.record());
    Contents contents{.file = container.file()};
    Archive::read(container.record(), build, key, contents.plan);
    return contents;
  } catch (const Error&) {
    return {};
  }
}

void CacheEntry::write(const StoredPlan& plan) const {
  std::error_code error;
  fs::create_directories(path_.parent_path(), error);
  if (error) fail(Fault::kFile, "cannot create: {}", error.message());
  // Writing would follow a link, and replace whatever that leads to.
  if (fs::is_symlink(path_, error)) fs::remove(path_, error);
  require(!fs::is_symlink(path_, error), "cannot write: the entry is a link");
  Container::write(path_, kEntryMagic, Archive::write(std::string(build_identity()), key_, plan));
  tidy(path_.parent_path(), path_);
}

}  // namespace ferrule
