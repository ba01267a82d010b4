#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>

#include "base/blob.h"

namespace ferrule {

inline constexpr int64_t kMaxFileBytes = int64_t{2} << 30;

/// Reads a regular file whole. Unlike a mapping, the result survives the file being overwritten.
/// Errors give the cause alone: callers name the file, once, with `with_context`.
Blob read_file(const std::filesystem::path& path, int64_t max_bytes = kMaxFileBytes);

/// Replaces `path` atomically: after a failure or a kill it holds either the old bytes or the new.
/// Errors give the cause alone.
void write_file(const std::filesystem::path& path, std::span<const std::byte> bytes);

}  // namespace ferrule
