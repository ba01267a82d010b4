#include "base/mapping.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <future>
#include <mutex>
#include <thread>
#include <vector>

#include "base/descriptor.h"

namespace ferrule {
namespace {

/// It goes to the watcher alone, and is one that a process ignores by default.
constexpr int kLeaseSignal = SIGURG;
/// Each takes one of the host's file descriptors.
constexpr size_t kMaxLeases = 64;

bool is_local(int descriptor) {
  constexpr auto kLocal = std::to_array<uint32_t>(
      {EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC, F2FS_SUPER_MAGIC, TMPFS_MAGIC,
       OVERLAYFS_SUPER_MAGIC, SQUASHFS_MAGIC, EROFS_SUPER_MAGIC_V1});
  struct statfs info {};
  return fstatfs(descriptor, &info) == 0 &&
         std::ranges::count(kLocal, static_cast<uint32_t>(info.f_type)) > 0;
}

struct Mapping {
  Descriptor file;  ///< Closed once the pages are no longer the file's.
  struct stat original {};
  void* address = nullptr;
  std::atomic<bool> lost = false;

  size_t size() const { return original.st_size; }

  bool file_is_unchanged() const {
    struct stat now {};
    return fstat(file.get(), &now) == 0 && now.st_size == original.st_size &&
           now.st_mtim.tv_sec == original.st_mtim.tv_sec &&
           now.st_mtim.tv_nsec == original.st_mtim.tv_nsec;
  }

  /// Threads that are reading the pages meanwhile see the same bytes throughout.
  bool swap_for_copy() const {
    void* const copy =
        mmap(nullptr, size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (copy == MAP_FAILED) return false;
    if (file.read_start({static_cast<std::byte*>(copy), size()}) && file_is_unchanged() &&
        mremap(copy, size(), size(), MREMAP_MAYMOVE | MREMAP_FIXED, address) != MAP_FAILED) {
      return true;
    }
    munmap(copy, size());
    return false;
  }

  void end_lease() {
    fcntl(file.get(), F_SETLEASE, F_UNLCK);
    file = {};
  }
};

/// The leases of this process, and the thread that answers for them while there are any.
class Leases {
 public:
  /// Never destroyed, since models may be freed while the process exits.
  static Leases& instance() {
    static auto* const leases = new Leases;
    return *leases;
  }

  /// Before anyone else's handlers, so that a fork takes these locks last of all.
  [[gnu::constructor(101)]] static void handle_forks() {
    const auto after = [] { instance().after_fork(); };
    pthread_atfork([] { instance().before_fork(); }, after, after);
  }

  bool add(Mapping& mapping) {
    const std::scoped_lock turn(watcher_mutex_);
    const bool added = start_watcher() && lease_and_map(mapping);
    stop_watcher_if_idle();
    return added;
  }

  void remove(Mapping& mapping) {
    const std::scoped_lock turn(watcher_mutex_);
    if (const std::scoped_lock lock(mutex_); std::erase(held_, &mapping) > 0) mapping.end_lease();
    stop_watcher_if_idle();
  }

  void drop_pages(const Mapping& mapping) {
    const std::scoped_lock lock(mutex_);
    if (mapping.file) madvise(mapping.address, mapping.size(), MADV_DONTNEED);
  }

 private:
  bool lease_and_map(Mapping& mapping) {
    const std::scoped_lock lock(mutex_);
    held_.reserve(kMaxLeases);
    const int file = mapping.file.get();
    const f_owner_ex owner{F_OWNER_TID, watcher_id_};
    if (held_.size() == kMaxLeases || fcntl(file, F_SETOWN_EX, &owner) != 0 ||
        fcntl(file, F_SETSIG, kLeaseSignal) != 0 || fcntl(file, F_SETLEASE, F_RDLCK) != 0) {
      return false;
    }
    mapping.address = fstat(file, &mapping.original) == 0
                          ? mmap(nullptr, mapping.size(), PROT_READ, MAP_PRIVATE, file, 0)
                          : MAP_FAILED;
    if (mapping.address == MAP_FAILED) {
      mapping.end_lease();
      return false;
    }
    held_.push_back(&mapping);
    return true;
  }

  template <class Wanted>
  void give_up(Wanted wanted) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(held_, [&](Mapping* mapping) {
      if (!wanted(*mapping)) return false;
      mapping->lost = !mapping->swap_for_copy();
      mapping->end_lease();
      return true;
    });
  }

  void watch() {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, kLeaseSignal);
    while (!stopping_) {
      sigwaitinfo(&signals, nullptr);
      give_up(
          [](const Mapping& mapping) { return fcntl(mapping.file.get(), F_GETLEASE) != F_RDLCK; });
    }
  }

  bool start_watcher() {
    if (watcher_.joinable()) return true;
    std::promise<pid_t> promise;
    std::future<pid_t> id = promise.get_future();
    // The thread inherits this mask, and so takes none of the host's signals.
    sigset_t all;
    sigset_t outer;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &outer);
    stopping_ = false;
    try {
      watcher_ = std::thread([this, started = std::move(promise)]() mutable {
        started.set_value(gettid());
        watch();
      });
    } catch (const std::exception&) {  // The file will be read instead.
    }
    pthread_sigmask(SIG_SETMASK, &outer, nullptr);
    if (watcher_.joinable()) watcher_id_ = id.get();
    return watcher_.joinable();
  }

  void stop_watcher_if_idle() {
    if (const std::scoped_lock lock(mutex_); !held_.empty() || !watcher_.joinable()) return;
    stopping_ = true;
    pthread_kill(watcher_.native_handle(), kLeaseSignal);
    watcher_.join();
  }

  void before_fork() {
    watcher_mutex_.lock();
    give_up([](const Mapping&) { return true; });
    stop_watcher_if_idle();
    mutex_.lock();
  }

  void after_fork() {
    mutex_.unlock();
    watcher_mutex_.unlock();
  }

  std::mutex watcher_mutex_;  ///< For starting and stopping the watcher. Taken before `mutex_`.
  std::thread watcher_;
  pid_t watcher_id_ = 0;
  std::atomic<bool> stopping_ = false;
  std::mutex mutex_;
  std::vector<Mapping*> held_;
};

struct Unmap {
  std::shared_ptr<Mapping> mapping;

  void operator()(const std::byte* /*address*/) const {
    Leases::instance().remove(*mapping);
    munmap(mapping->address, mapping->size());
  }
};

}  // namespace

std::optional<Blob> map_leased(int descriptor) {
  if (!is_local(descriptor)) return {};
  const auto mapping = std::make_shared<Mapping>();
  mapping->file = Descriptor(fcntl(descriptor, F_DUPFD_CLOEXEC, 0));
  if (!mapping->file || !Leases::instance().add(*mapping)) return {};
  return Blob{{static_cast<const std::byte*>(mapping->address), Unmap{mapping}}, mapping->size()};
}

bool is_mapped(const Blob& blob) { return std::get_deleter<Unmap>(blob.data) != nullptr; }

void drop_mapped_pages(const Blob& blob) {
  if (const auto* owner = std::get_deleter<Unmap>(blob.data)) {
    Leases::instance().drop_pages(*owner->mapping);
  }
}

bool is_lost(const Blob& blob) {
  const auto* owner = std::get_deleter<Unmap>(blob.data);
  return owner != nullptr && owner->mapping->lost;
}

}  // namespace ferrule
