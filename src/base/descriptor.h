#pragma once

#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <span>
#include <utility>

namespace ferrule {

/// Owns a file descriptor, or the -1 of a call that failed.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  explicit operator bool() const { return number_ >= 0; }
  int get() const { return number_; }

  /// Fills `bytes` from the start of the file. False if it is shorter, or on an error.
  bool read_start(std::span<std::byte> bytes) const {
    return repeat(bytes.size(), [&](size_t done) {
      return pread(number_, &bytes[done], bytes.size() - done, static_cast<off_t>(done));
    });
  }

  /// False on an error, which `errno` names.
  bool append(std::span<const std::byte> bytes) const {
    return repeat(bytes.size(),
                  [&](size_t done) { return write(number_, &bytes[done], bytes.size() - done); });
  }

 private:
  template <class Transfer>
  static bool repeat(size_t size, Transfer transfer) {
    for (size_t done = 0; done < size;) {
      const ssize_t count = transfer(done);
      if (count < 0 && errno == EINTR) continue;
      if (count <= 0) return false;
      done += count;
    }
    return true;
  }

  int number_ = -1;
};

}  // namespace ferrule
