// A mapped file keeps its bytes, whatever happens to the file.

#include "base/mapping.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/wait.h>

#include <algorithm>
#include <atomic>
#include <fstream>
#include <thread>

#include "base/descriptor.h"
#include "base/file.h"
#include "engine/scratch_file.h"

namespace ferrule::testing {
namespace {

class Mapped : public ::testing::Test {
 protected:
  Mapped() { fill('a'); }

  /// In place, as `cp` does.
  void fill(char letter) const { std::ofstream(file.path) << std::string(kBytes, letter); }

  static bool is_intact(const Blob& blob) {
    drop_mapped_pages(blob);
    return !is_lost(blob) && blob.text() == std::string(kBytes, 'a');
  }

  static constexpr size_t kBytes = 1'000'003;
  ScratchFile file;
};

TEST_F(Mapped, SurvivesTruncationAndOverwritingWhileItIsRead) {
  const Blob first = map_file(file.path);
  const Blob second = map_file(file.path);
  std::atomic<int> reads = 0;
  const std::jthread reader([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); ++reads) EXPECT_TRUE(is_intact(first));
  });
  while (reads == 0) std::this_thread::yield();
  std::filesystem::resize_file(file.path, 0);
  EXPECT_TRUE(is_intact(second));
  fill('b');
  EXPECT_TRUE(is_intact(first));
  EXPECT_EQ(map_file(file.path).text(), std::string(kBytes, 'b'));
}

TEST_F(Mapped, IsCopiedIfAWriterHasTheFileOpenAlready) {
  const Descriptor writer(open(file.path.c_str(), O_WRONLY));
  EXPECT_FALSE(map_leased(Descriptor(open(file.path.c_str(), O_RDONLY)).get()));
  const Blob blob = map_file(file.path);
  ASSERT_EQ(ftruncate(writer.get(), 0), 0);
  EXPECT_TRUE(is_intact(blob));
}

TEST_F(Mapped, SurvivesInBothProcessesAfterAFork) {
  const Blob blob = map_file(file.path);
  const pid_t child = fork();
  if (child == 0) {
    const Blob own = map_file(file.path);
    fill('b');
    _exit(is_intact(blob) && is_intact(own) ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_TRUE(is_intact(blob));
}

TEST_F(Mapped, LeavesNoDescriptorBehind) {
  const auto descriptors = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
  };
  const auto before = descriptors();
  std::vector<Blob> blobs(70);  // More than can have leases.
  std::ranges::generate(blobs, [&] { return map_file(file.path); });
  EXPECT_TRUE(is_intact(blobs.back()));
  blobs.clear();
  EXPECT_EQ(descriptors(), before);
}

}  // namespace
}  // namespace ferrule::testing
