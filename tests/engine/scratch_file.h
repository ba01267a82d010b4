#pragma once

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <string>

namespace ferrule::testing {

/// A path for a file of this process's own, which is removed with it.
struct ScratchFile {
  ScratchFile() = default;
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile() { unlink(path.c_str()); }

  std::filesystem::path path = ::testing::TempDir() + "ferrule-test-" + std::to_string(getpid());
};

}  // namespace ferrule::testing
