#include "base/float_mode.h"

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace ferrule {
namespace {

#if defined(__x86_64__)
constexpr uint64_t kStandard = 0x1f80;
constexpr uint64_t kFlushDenormals = 0x8040;
uint64_t float_mode() { return _mm_getcsr(); }
void set_float_mode(uint64_t mode) { _mm_setcsr(static_cast<unsigned>(mode)); }
#elif defined(__aarch64__)
constexpr uint64_t kStandard = 0;
constexpr uint64_t kFlushDenormals = 1U << 24;
uint64_t float_mode() {
  uint64_t mode = 0;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
void set_float_mode(uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
#else
constexpr uint64_t kStandard = 0;
constexpr uint64_t kFlushDenormals = 0;
uint64_t float_mode() { return 0; }
void set_float_mode(uint64_t /*mode*/) {}
#endif

}  // namespace

ScopedFloatMode::ScopedFloatMode(Denormals denormals) : outer_(float_mode()) {
  set_float_mode(denormals == Denormals::kFlush ? kStandard | kFlushDenormals : kStandard);
}

ScopedFloatMode::~ScopedFloatMode() { set_float_mode(outer_); }

}  // namespace ferrule
