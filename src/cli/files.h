#pragma once

#include <new>
#include <string>
#include <utility>

#include "base/error.h"
#include "vision/image.h"

namespace ferrule::cli {

/// Calls `body`, and blames the file at `path` for its Errors and for running out of memory.
template <class Body>
decltype(auto) blaming(const std::string& path, Body&& body) {
  try {
    return with_context(path, std::forward<Body>(body));
  } catch (const std::bad_alloc&) {
    fail("{}: out of memory", path);
  }
}

Image read_image(const std::string& path);

}  // namespace ferrule::cli
