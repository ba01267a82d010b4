// Whose memory a run touches, and for how long results last.

#include <gmock/gmock.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <deque>

#include "api/models.h"

namespace ferrule::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

/// Floats that start or end at a page that may not be touched.
class Guarded {
 public:
  Guarded(size_t count, bool at_end) {
    const auto page = static_cast<size_t>(getpagesize());
    const size_t usable = (count * sizeof(float) / page + 1) * page;
    size_ = usable + 2 * page;
    mapping_ = mmap(nullptr, size_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    float* const first = static_cast<float*>(mapping_) + page / sizeof(float);
    EXPECT_EQ(mprotect(first, usable, PROT_READ | PROT_WRITE), 0);
    values = {at_end ? first + usable / sizeof(float) - count : first, count};
  }
  ~Guarded() { munmap(mapping_, size_); }
  Guarded(const Guarded&) = delete;
  Guarded& operator=(const Guarded&) = delete;

  std::span<float> values;

 private:
  void* mapping_;
  size_t size_;
};

/// Many kernels, each of which reads the input and writes an output directly.
std::string every_kind_of_layer(const Extents& shape) {
  OnnxFile file(shape);
  const int64_t channels = shape[1];
  const Extents same{1, 1, 1, 1};
  return file.bytes({
      file.node("Conv", {"x", file.weights({5, channels, 1, 1})}),
      file.node("Conv", {"x", file.weights({17, channels, 3, 3})}, {{"pads", same}}),
      file.node("Conv", {"x", file.weights({3, channels, 3, 3})},
                {{"pads", same}, {"strides", {2, 2}}}),
      file.node("ConvTranspose", {"x", file.weights({channels, 3, 2, 2})}, {{"strides", {2, 2}}}),
      file.node("MaxPool", {"x"}, {{"kernel_shape", {3, 3}}, {"pads", same}}),
      file.node("AveragePool", {"x"},
                {{"kernel_shape", {3, 3}}, {"pads", same}, {"strides", {2, 2}}}),
      file.node("GlobalAveragePool", {"x"}),
      file.node("ReduceMax", {"x"}, {{"axes", {1}}}),
      file.node("MatMul", {"x", file.weights({shape[3], 7})}),
      file.node("MatMul", {file.weights({3, shape[2]}), "x"}),
      file.node("Softmax", {"x"}),
      file.node("LayerNormalization", {"x", file.weights({shape[3]})}),
      file.node("Sigmoid", {"x"}),
      file.node("Mul", {"x", file.weights({channels, 1, 1})}),
      file.node("Transpose", {"x"}, {{"perm", {0, 2, 3, 1}}}),
  });
}

TEST(Buffers, KernelsStayWithinTheCallersMemoryAndNeedNoAlignment) {
  for (const Extents& shape :
       std::vector<Extents>{{1, 1, 1, 1}, {1, 3, 5, 7}, {2, 17, 3, 33}, {1, 16, 16, 16}}) {
    const Session session(load(every_kind_of_layer(shape)), {.threads = 2});
    const std::vector<float> x = noise(shape);
    const std::vector<Tensor> expected = session.run(Tensor(x, shape));
    for (const bool at_end : {false, true}) {
      Guarded source(x.size(), at_end);
      std::ranges::copy(x, source.values.begin());
      std::deque<Guarded> targets;
      std::vector<Tensor> outputs;
      outputs.reserve(expected.size());
      for (const Tensor& like : expected) {
        outputs.emplace_back(targets.emplace_back(like.values<float>().size(), at_end).values,
                             Extents(like.shape().begin(), like.shape().end()));
      }
      const Tensor input(source.values, shape);
      session.run({&input, 1}, outputs);
      EXPECT_EQ(outputs.back().data(), targets.back().values.data());
      EXPECT_EQ(flattened(outputs), flattened(expected));
      EXPECT_TRUE(std::ranges::equal(source.values, x));
    }
  }
}

TEST(Buffers, OutputsMayNotOverlapEachOther) {
  const Extents shape{1, 3, 2, 2};
  const std::vector<float> x = noise(shape);
  const Tensor input(x, shape);
  std::vector<float> memory(64);
  std::array outputs{Tensor(memory, {1, 8, 2, 2}),
                     Tensor(std::span(memory).subspan(31), {1, 8, 1, 1})};
  const Session session(load(conv_net(shape)));
  const auto run = [&] { session.run({&input, 1}, outputs); };
  EXPECT_THAT(run, ThrowsMessage<Error>(HasSubstr("overlaps")));
  outputs[1] = Tensor(std::span(memory).subspan(32), {1, 8, 1, 1});
  EXPECT_NO_THROW(run());
}

TEST(Buffers, ResultsOutlastLaterRunsAndTheSession) {
  std::vector<std::vector<Tensor>> results;
  {
    const Session session(load(doubler({-1})));
    for (int i = 0; i < 40; ++i) {
      const std::vector<float> x(1 + i / 6, static_cast<float>(i));
      results.push_back(session.run(Tensor(x, {std::ssize(x)})));
      session.run(Tensor(x, {std::ssize(x)}));
    }
  }
  for (int i = 0; i < 40; ++i) EXPECT_THAT(flattened(results[i]), Each(2 * i));
}

TEST(Buffers, AResultMayBeTheInputOfTheRunThatReplacesIt) {
  const Session session(load(doubler({2})));
  const std::vector<float> x{1, 3};
  std::vector<Tensor> state = session.run(Tensor(x, {2}));
  for (int i = 0; i < 4; ++i) session.run(state, state);
  EXPECT_THAT(flattened(state), ElementsAre(32, 96));
}

TEST(Buffers, WritingToAResultChangesNeitherAConstantNorAnInput) {
  OnnxFile file({3});
  const Session session(load(file.bytes({file.weights({3}), "x"})));
  const std::vector<float> x{1, 2, 3};
  const std::vector<float> expected = flattened(session.run(Tensor(x, {3})));
  for (int i = 0; i < 5; ++i) {
    const std::vector<Tensor> results = session.run(Tensor(x, {3}));
    EXPECT_EQ(flattened(results), expected);
    for (const Tensor& result : results) std::ranges::fill(result.values<float>(), 0);
  }
}

TEST(Buffers, AnOutputOfDataDependentSizeFitsTheCallersMemoryOrIsRefused) {
  OnnxFile file({4});
  const Session session(load(file.bytes({file.node("NonZero", {"x"})})));
  EXPECT_EQ(session.outputs()->items[0]->bytes, FERRULE_UNKNOWN);

  std::vector<float> x{0, 5, 0, 7};
  const Tensor input(x, {4});
  const std::vector<Tensor> two = session.run(input);
  std::ranges::fill(x, 0);
  EXPECT_THAT(session.run(input)[0].shape(), ElementsAre(1, 0));
  EXPECT_THAT(two[0].values<int64_t>(), ElementsAre(1, 3));

  std::vector<int64_t> room(4);
  Tensor bound(room, {1, 4});
  const auto run = [&] { session.run({&input, 1}, {&bound, 1}); };
  EXPECT_THAT(run, ThrowsMessage<Error>(HasSubstr("1x0")));
  std::ranges::fill(x, 1);
  run();
  EXPECT_THAT(room, ElementsAre(0, 1, 2, 3));
}

}  // namespace
}  // namespace ferrule::testing
