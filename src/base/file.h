#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>

#include "base/blob.h"

namespace ferrule {

inline constexpr int64_t kMaxFileBytes = int64_t{2} << 30;

/// Reads a regular file whole.
/// Errors give the cause alone: callers name the file, once, with `with_context`.
Blob read_file(const std::filesystem::path& path, int64_t max_bytes = kMaxFileBytes);

/// The same, but mapped where that is safe; see base/mapping.h. Either way, the result survives the
/// file being overwritten or truncated.
Blob map_file(const std::filesystem::path& path, int64_t max_bytes = kMaxFileBytes);

/// Replaces `path` atomically: after a failure or a kill it holds either the old bytes or the new.
/// Errors give the cause alone.
void write_file(const std::filesystem::path& path, std::span<const std::byte> bytes);
void write_file_from(const std::filesystem::path& path,
                     std::span<const std::span<const std::byte>> pieces);

/// Whether `path` is named as a file is until it replaces another. A kill may leave one behind.
bool is_draft(const std::filesystem::path& path);

}  // namespace ferrule
