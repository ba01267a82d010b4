#pragma once

#include <span>
#include <string_view>
#include <utility>

#include "base/error.h"
#include "base/float_mode.h"
#include "ferrule/ferrule.h"

// The boundary between C callers and the library.

namespace ferrule::api {

/// The span of one call. A `fork` in another thread waits for it to end, so that the child finds no
/// lock held and no object half changed. Cancellation waits too, and floats follow the standard.
class CallScope {
 public:
  CallScope();
  ~CallScope();
  CallScope(const CallScope&) = delete;
  CallScope& operator=(const CallScope&) = delete;

 private:
  int cancel_state_ = 0;
  ScopedFloatMode float_mode_{Denormals::kKeep};
};

/// Makes the exception in flight this thread's last error, and gives its status.
ferrule_status record_failure() noexcept;

/// Runs the body of a C function. Calls must not nest.
template <class Body>
ferrule_status call(Body body) noexcept {
  const CallScope scope;
  try {
    body();
    return FERRULE_OK;
  } catch (...) {
    return record_failure();
  }
}

template <class... Args>
void require_argument(bool condition, fmt::format_string<Args...> format, Args&&... args) {
  if (!condition) fail(Fault::kArgument, format, std::forward<Args>(args)...);
}

template <class T>
T* non_null(T* pointer, std::string_view name) {
  require_argument(pointer != nullptr, "`{}` is null", name);
  return pointer;
}

/// A C array, which may be null if it is empty.
template <class T>
std::span<T> array(T* items, size_t count, std::string_view name) {
  return {count > 0 ? non_null(items, name) : items, count};
}

/// Runs the body of a C function that hands a new object to its caller.
template <class T, class Make>
ferrule_status create(T** result, Make make) noexcept {
  return call([&] {
    *non_null(result, "result") = nullptr;
    *result = make();
  });
}

}  // namespace ferrule::api
