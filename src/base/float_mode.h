#pragma once

#include <cstdint>

namespace ferrule {

enum class Denormals : uint8_t { kKeep, kFlush };

/// While this exists, the thread rounds to nearest and traps nothing, whatever mode its owner has
/// chosen. That mode comes back afterwards.
class ScopedFloatMode {
 public:
  explicit ScopedFloatMode(Denormals denormals);
  ~ScopedFloatMode();
  ScopedFloatMode(const ScopedFloatMode&) = delete;
  ScopedFloatMode& operator=(const ScopedFloatMode&) = delete;

 private:
  uint64_t outer_;
};

}  // namespace ferrule
