#include "api/call.h"

#include <pthread.h>

#include <array>
#include <new>

#include "base/text.h"

namespace ferrule::api {
namespace {

/// Calls share it, and `fork` takes it alone. It prefers the writer, whom overlapping runs would
/// otherwise keep out for ever.
constexpr pthread_rwlock_t kOpenGate = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
pthread_rwlock_t gate = kOpenGate;
[[maybe_unused]] const int kGatesForks =
    pthread_atfork([] { pthread_rwlock_wrlock(&gate); }, [] { pthread_rwlock_unlock(&gate); },
                   [] { gate = kOpenGate; });

/// Of a fixed size, so that reporting a lack of memory needs none.
thread_local std::array<char, 8192> last_error{};

ferrule_status record(ferrule_status status, std::string_view message) {
  const auto store = [](std::string_view text) {
    last_error[text.copy(last_error.data(), last_error.size() - 1)] = '\0';
  };
  try {
    store(printable(message));
    return status;
  } catch (const std::bad_alloc&) {
    store("out of memory");
    return FERRULE_ERROR_MEMORY;
  }
}

ferrule_status status_of(Fault fault) {
  switch (fault) {
    case Fault::kInvalid: return FERRULE_ERROR_MODEL;
    case Fault::kUnsupported: return FERRULE_ERROR_UNSUPPORTED;
    case Fault::kArgument: return FERRULE_ERROR_ARGUMENT;
    case Fault::kFile: return FERRULE_ERROR_FILE;
    case Fault::kMemory: return FERRULE_ERROR_MEMORY;
    case Fault::kSystem: return FERRULE_ERROR_SYSTEM;
  }
  return FERRULE_ERROR_INTERNAL;
}

}  // namespace

CallScope::CallScope() {
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state_);
  pthread_rwlock_rdlock(&gate);
}

CallScope::~CallScope() {
  pthread_rwlock_unlock(&gate);
  pthread_setcancelstate(cancel_state_, nullptr);
}

ferrule_status record_failure() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return record(status_of(error.fault()), error.what());
  } catch (const std::bad_alloc&) {
    return record(FERRULE_ERROR_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return record(FERRULE_ERROR_INTERNAL, error.what());
  } catch (...) {
    return record(FERRULE_ERROR_INTERNAL, "an unknown exception");
  }
}

}  // namespace ferrule::api

const char* ferrule_version() { return FERRULE_VERSION; }

const char* ferrule_last_error() { return ferrule::api::last_error.data(); }
