#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>
#include <vector>

#include "base/digest.h"

namespace ferrule {

/// A Record as a file, whose arrays can be used where they lie. docs/bundles.md has the layout.
class Container {
 public:
  static constexpr uint32_t kVersion = 1;
  static constexpr int64_t kMaxBytes = int64_t{64} << 30;

  /// Replaces `path` atomically. `magic` has eight bytes, which tell what the record holds.
  static void write(const std::filesystem::path& path, std::string_view magic,
                    const Record& record);

  /// Checks the layout and the record's fields, but not its arrays. Throws if they are damaged.
  /// `file` must start on a cache line.
  Container(Blob file, std::string_view magic);

  const Blob& file() const { return file_; }
  const Record& record() const { return record_; }

  /// Throws unless arrays of the record have their checksums.
  void verify(const Blob& array) const;
  void verify(const Record& nested) const;

 private:
  struct Part {
    uint64_t offset = 0;
    uint64_t size = 0;
    Digest digest;
  };

  Blob file_;
  std::vector<Part> parts_;
  Record record_;
};

}  // namespace ferrule
