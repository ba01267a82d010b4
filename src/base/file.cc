#include "base/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <random>
#include <string>
#include <system_error>

#include "base/descriptor.h"
#include "base/error.h"
#include "base/mapping.h"
#include "base/memory.h"

namespace ferrule {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kDraftPrefix = ".ferrule-";
constexpr std::string_view kDraftSuffix = ".tmp";

std::string last_error() { return std::generic_category().message(errno); }

class InputFile {
 public:
  InputFile(const fs::path& path, int64_t max_bytes) {
    // Before opening, which blocks on a pipe and can disturb a device.
    struct stat info {};
    if (stat(path.c_str(), &info) != 0) fail(Fault::kFile, "cannot open: {}", last_error());
    if (S_ISDIR(info.st_mode)) fail(Fault::kFile, "is a folder, not a file");
    if (!S_ISREG(info.st_mode)) fail(Fault::kFile, "is not a regular file");
    file_ = Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (!file_ || fstat(file_.get(), &info) != 0) {
      fail(Fault::kFile, "cannot open: {}", last_error());
    }
    size_ = info.st_size;
    require(size_ <= max_bytes, "has {} bytes, over the limit of {}", size_, max_bytes);
  }

  Blob read() const {
    const auto data = allocate_bytes(size_);
    const auto size = static_cast<size_t>(size_);
    if (!file_.read_start({data.get(), size})) fail(Fault::kFile, "cannot read all {} bytes", size);
    return {data, size};
  }

  std::optional<Blob> map() const {
    constexpr int64_t kQuickerToRead = 128 << 10;
    return size_ > kQuickerToRead ? map_leased(file_.get()) : std::nullopt;
  }

 private:
  Descriptor file_;
  int64_t size_ = 0;
};

/// A file on its way to replacing another. Where the filesystem allows, it has no name until it is
/// complete, so that a kill leaves nothing behind.
class Draft {
 public:
  explicit Draft(const fs::path& folder)
      : path_(folder /
              fmt::format("{}{:08x}{}", kDraftPrefix, std::random_device{}(), kDraftSuffix)) {
    constexpr mode_t kMode = 0666;
    file_ = Descriptor(open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, kMode));
    if (file_ && access(link().c_str(), F_OK) == 0) return;
    file_ = Descriptor(open(path_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, kMode));
    named_ = static_cast<bool>(file_);
    check(named_);
  }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() {
    if (named_) unlink(path_.c_str());
  }

  void set_permissions(fs::perms permissions) const {
    fchmod(file_.get(), static_cast<mode_t>(permissions));
  }

  void append(std::span<const std::byte> bytes) const { check(file_.append(bytes)); }

  void replace(const fs::path& target) {
    check(fsync(file_.get()) == 0);
    check(named_ ||
          linkat(AT_FDCWD, link().c_str(), AT_FDCWD, path_.c_str(), AT_SYMLINK_FOLLOW) == 0);
    named_ = true;
    file_ = {};  // Nobody could take a lease while it is open for writing.
    check(std::rename(path_.c_str(), target.c_str()) == 0);
    named_ = false;
  }

 private:
  static void check(bool succeeded) {
    if (!succeeded) fail(Fault::kFile, "cannot write: {}", last_error());
  }

  std::string link() const { return fmt::format("/proc/self/fd/{}", file_.get()); }

  fs::path path_;
  Descriptor file_;
  bool named_ = false;
};

}  // namespace

Blob read_file(const fs::path& path, int64_t max_bytes) {
  return InputFile(path, max_bytes).read();
}

Blob map_file(const fs::path& path, int64_t max_bytes) {
  const InputFile file(path, max_bytes);
  const std::optional<Blob> mapped = file.map();
  return mapped ? *mapped : file.read();
}

void write_file(const fs::path& path, std::span<const std::byte> bytes) {
  write_file_from(path, {&bytes, 1});
}

void write_file_from(const fs::path& path, std::span<const std::span<const std::byte>> pieces) {
  // Renaming would replace a link or a device, not write to it.
  std::error_code error;
  const fs::path target = fs::weakly_canonical(path, error);
  require(!error, "cannot write: {}", error.message());
  const fs::file_status old = fs::status(target, error);
  require(!fs::exists(old) || fs::is_regular_file(old), "cannot write: not a regular file");

  Draft draft(target.has_parent_path() ? target.parent_path() : ".");
  if (fs::exists(old)) draft.set_permissions(old.permissions());
  for (const std::span<const std::byte> piece : pieces) draft.append(piece);
  draft.replace(target);
}

bool is_draft(const fs::path& path) {
  const std::string name = path.filename();
  return name.starts_with(kDraftPrefix) && name.ends_with(kDraftSuffix);
}

}  // namespace ferrule
