#pragma once

#include "backends/cpu/kernels.h"

namespace ferrule::cpu {

// Arithmetic on plain integers is mostly on indices and masks, so it is compiled once, and widens
// every type to 64 bits.

/// Plain integers or bool that int64 holds.
bool is_countable(const Element& element);

/// Reads `count` elements of such a type, `stride` bytes apart.
void widen(DType dtype, const std::byte* from, int64_t stride, int64_t count, int64_t* to);

/// The `kind` of the constants, from and to the types that they give.
void integer_binary(const StageArgs& args);
/// A cast between such types, or between one of them and float32.
void integer_cast(const StageArgs& args);

}  // namespace ferrule::cpu
