#pragma once

#include <filesystem>
#include <optional>

#include "engine/stored_plan.h"

namespace ferrule {

/// The file in a cache folder for one model, its input types and a target. Any number of processes
/// may read and write it at once.
class CacheEntry {
 public:
  struct Contents {
    StoredPlan plan;
    Blob file;
  };

  CacheEntry(const Digest& model, const Digest& input_types, const Target& target);

  /// Nothing if it is missing, damaged, or from another build.
  std::optional<Contents> read() const;

  /// Makes the folder if need be, and afterwards tidies it. Throws if it cannot write.
  void write(const StoredPlan& plan) const;

 private:
  Digest key_;
  std::filesystem::path path_;
};

}  // namespace ferrule
