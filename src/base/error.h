#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace ferrule {

/// The kinds of failure that a program may want to handle differently.
enum class Fault : uint8_t {
  kInvalid,      ///< A model, file or value is wrong.
  kUnsupported,  ///< It may be right, but Ferrule cannot run it.
  kArgument,     ///< The call is wrong, whatever the model.
  kFile,         ///< A file cannot be read or written.
  kMemory,       ///< There is not enough.
  kSystem,       ///< The system refuses threads, their CPUs, or locked memory.
};

/// A failure that the user can act on. The message is one line, outermost context first:
/// "model.onnx: layer 3 'conv1' (Conv): stride 0 is not positive".
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message, Fault fault = Fault::kInvalid)
      : std::runtime_error(message), fault_(fault) {}

  Fault fault() const { return fault_; }

 private:
  Fault fault_;
};

template <class... Args>
[[noreturn]] void fail(Fault fault, fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...), fault);
}

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
void require(bool condition, fmt::format_string<Args...> format, Args&&... args) {
  if (!condition) fail(format, std::forward<Args>(args)...);
}

/// Calls `body`, and puts `context` in front of the message of any Error that it throws.
template <class Body>
decltype(auto) with_context(std::string_view context, Body&& body) {
  try {
    return std::forward<Body>(body)();
  } catch (const Error& error) {
    fail(error.fault(), "{}: {}", context, error.what());
  }
}

}  // namespace ferrule
