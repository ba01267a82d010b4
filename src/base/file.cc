#include "base/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <random>
#include <string>
#include <system_error>

#include "base/error.h"
#include "base/memory.h"

namespace ferrule {
namespace {

namespace fs = std::filesystem;

struct Closer {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, Closer>;

std::string last_error() { return std::generic_category().message(errno); }

}  // namespace

Blob read_file(const fs::path& path, int64_t max_bytes) {
  struct stat info {};
  if (stat(path.c_str(), &info) != 0) fail(Fault::kFile, "cannot open: {}", last_error());
  if (S_ISDIR(info.st_mode)) fail(Fault::kFile, "is a folder, not a file");
  if (!S_ISREG(info.st_mode)) fail(Fault::kFile, "is not a regular file");
  require(info.st_size <= max_bytes, "has {} bytes, over the limit of {}", info.st_size, max_bytes);

  const File file(std::fopen(path.c_str(), "rbe"));
  if (!file) fail(Fault::kFile, "cannot open: {}", last_error());
  const auto size = static_cast<size_t>(info.st_size);
  const auto data = allocate_bytes(info.st_size);
  if (std::fread(data.get(), 1, size, file.get()) != size) {
    fail(Fault::kFile, "cannot read all {} bytes", size);
  }
  return {data, size};
}

void write_file(const fs::path& path, std::span<const std::byte> bytes) {
  // Renaming would replace a link or a device, not write to it.
  std::error_code error;
  const fs::path target = fs::weakly_canonical(path, error);
  require(!error, "cannot write: {}", error.message());
  const fs::file_status old = fs::status(target, error);
  require(!fs::exists(old) || fs::is_regular_file(old), "cannot write: not a regular file");

  const fs::path draft =
      target.parent_path() / fmt::format(".ferrule-{:08x}.tmp", std::random_device{}());
  const File file(std::fopen(draft.c_str(), "wbxe"));
  if (!file) fail(Fault::kFile, "cannot write: {}", last_error());
  if (fs::exists(old)) fs::permissions(draft, old.permissions(), error);
  const bool written =
      (bytes.empty() || std::fwrite(bytes.data(), bytes.size(), 1, file.get()) == 1) &&
      std::fflush(file.get()) == 0 && fsync(fileno(file.get())) == 0 &&
      std::rename(draft.c_str(), target.c_str()) == 0;
  if (written) return;
  const std::string cause = last_error();
  fs::remove(draft, error);
  fail(Fault::kFile, "cannot write: {}", cause);
}

}  // namespace ferrule
