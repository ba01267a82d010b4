#include "cli/progress.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cmath>
#include <cstdio>
#include <string>

#include "cli/console.h"

namespace ferrule::cli {

Progress::Progress(int64_t total)
    : visible_(isatty(STDERR_FILENO) != 0 && total > 0), total_(total) {
  draw();
}

Progress::~Progress() { erase(); }

void Progress::advance() {
  constexpr double kIntervalMs = 100;
  const std::lock_guard lock(mutex_);
  if (++done_ == total_ || stopwatch_.ms() > drawn_ms_ + kIntervalMs) draw();
}

void Progress::complain(std::string_view message) {
  const std::lock_guard lock(mutex_);
  erase();
  print_error(message);
  draw();
}

void Progress::draw() {
  if (!visible_) return;
  constexpr int kWidth = 30;
  drawn_ms_ = stopwatch_.ms();
  std::string line = fmt::format("[{:{}}] {}/{}", std::string(done_ * kWidth / total_, '#'), kWidth,
                                 done_, total_);
  if (done_ > 0) {
    const double rate = 1000 * done_ / drawn_ms_;
    const int64_t left = std::llround((total_ - done_) / rate);
    line += fmt::format(", {:.1f} a second, {}:{:02} left", rate, left / 60, left % 60);
  }
  std::fprintf(stderr, "\r%s\x1b[K", line.c_str());
}

void Progress::erase() const {
  if (visible_) std::fputs("\r\x1b[K", stderr);
}

}  // namespace ferrule::cli
