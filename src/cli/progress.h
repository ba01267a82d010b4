#pragma once

#include <cstdint>
#include <mutex>
#include <string_view>

#include "cli/stopwatch.h"

namespace ferrule::cli {

/// A bar on stderr, if that is a terminal, which is gone again at the end. Threads may share one.
class Progress {
 public:
  explicit Progress(int64_t total);
  ~Progress();

  /// One more is done.
  void advance();
  /// Prints an error on a line of its own.
  void complain(std::string_view message);

 private:
  void draw();
  void erase() const;

  std::mutex mutex_;
  Stopwatch stopwatch_;
  bool visible_;
  int64_t total_;
  int64_t done_ = 0;
  double drawn_ms_ = 0;
};

}  // namespace ferrule::cli
