#pragma once

#include <string_view>

namespace ferrule {

/// The version, the architecture, and a hash of all the code that has a say in a plan. Plans and
/// packed weights mean something only to builds of the same identity. Defined by
/// cmake/BuildIdentity.cmake.
std::string_view build_identity();

}  // namespace ferrule
