// Stored plans of random graphs: as they were written, for other targets, and tampered with.

#include "engine/bundle.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <array>

#include "backends/cpu/cpu_backend.h"
#include "backends/random_graph.h"
#include "base/error.h"
#include "engine/scratch_file.h"
#include "engine/segment_compiler.h"
#include "ops/conv.h"
#include "ops/movement.h"

namespace ferrule::testing {
namespace {

constexpr std::array kForms{Form::kFloat, Form::kQuantized, Form::kQuantizeDequantize,
                            Form::kInt16x8, Form::kDynamic};

class FixedRoutine final : public Routine {
 public:
  explicit FixedRoutine(Graph graph) : graph_(std::move(graph)) {}
  Segment specialize(Types /*types*/, Tensors /*values*/) const override { return {graph_}; }

 private:
  Graph graph_;
};

Blob aligned_copy(const Blob& blob) { return Packed<std::byte>(blob.bytes()).blob(); }

/// Changes a few neighbouring bytes of `blob`, as often to a small number as to any.
void mutate(Blob& blob, TestModel& dice) {
  Packed<std::byte> copy(blob.bytes());
  const int64_t start = dice.between(0, copy.size() - 1);
  const int64_t end = std::min(start + dice.pick({1, 1, 1, 2, 4, 8}), copy.size());
  for (std::byte& byte : copy.writable().subspan(start, end - start)) {
    const int near = std::to_integer<int>(byte) + dice.pick({-1, 1});
    byte = static_cast<std::byte>(
        dice.pick<int64_t>({near, near, 0, 1, 2, 255, dice.between(0, 255)}));
  }
  blob = copy.blob();
}

class StoredPlans : public ::testing::Test {
 protected:
  /// Compiles the graph, and stores its plan.
  void compile(TestModel& model, const std::vector<NodeId>& outputs) {
    routine = std::make_shared<FixedRoutine>(model.finish(outputs));
    inputs = model.inputs();
    types.resize(inputs.size());
    std::ranges::transform(inputs, types.begin(), &Tensor::type);
    expected = results_of(compiler().from_model(0, &stored));
  }

  void compile_random(int seed) {
    TestModel model(seed);
    compile(model, random_graph(model, kForms.at(seed % kForms.size())));
  }

  void compile_convolution() {
    TestModel model;
    const Slide slide{3};
    const NodeId filter = model.add(Transpose{{0, 2, 3, 1}}, {model.constant({32, 16, 3, 3})});
    compile(model, {model.add(Conv{{slide, slide}},
                              {model.input({1, 9, 9, 16}), filter, model.constant({32})})});
  }

  SegmentCompiler compiler(std::shared_ptr<WeightStore> weights = std::make_shared<WeightStore>()) {
    return {routine, types, {}, *backend, target, pool, std::move(weights)};
  }

  CompiledSegment load(const StoredPlan& plan) {
    SegmentCompiler loader = compiler();
    loader.draw_on(plan);
    return loader.from_stored(plan);
  }

  std::string results_of(const CompiledSegment& segment) {
    const std::vector<Tensor> outputs(segment.output_types.begin(), segment.output_types.end());
    PlanMemory memory;
    ThreadPool::Burst burst(pool);
    segment.plan.run(inputs, outputs, memory, burst);
    std::string bytes;
    for (const Tensor& output : outputs) {
      bytes.append(reinterpret_cast<const char*>(output.data()), output.bytes().size());
    }
    return bytes;
  }

  std::unique_ptr<Backend> backend = make_cpu_backend();
  Target target{"cpu", std::string(backend->device_detail())};
  ThreadPool pool{1};
  std::shared_ptr<const Routine> routine;
  std::vector<Tensor> inputs;
  std::vector<TensorType> types;
  StoredPlan stored;
  std::string expected;
};

TEST_F(StoredPlans, GiveTheSameBitsWithoutTheModel) {
  for (int seed = 0; seed < case_count(100); ++seed) {
    compile_random(seed);
    routine.reset();
    StoredPlan read;
    Archive::read(Archive::write(stored), read);
    ASSERT_TRUE(results_of(load(read)) == expected) << "seed " << seed;
  }
}

TEST_F(StoredPlans, HoldAFilterOnlyInItsPackedForm) {
  compile_convolution();
  for (const Blob& array : stored.graph.arrays) EXPECT_LT(array.size, 32 * 16 * 3 * 3);
  stored.weights.clear();
  EXPECT_THAT([&] { load(stored); },
              ::testing::ThrowsMessage<Error>(::testing::HasSubstr("packed")));
}

TEST_F(StoredPlans, SuitAnyThreadCountButNoOtherDeviceShapeOrOptions) {
  compile_convolution();
  const auto suits = [&](auto change) {
    StoredPlan plan = stored;
    change(plan);
    return !compiler().mismatch(plan);
  };
  EXPECT_TRUE(suits([](StoredPlan& plan) { plan.options.threads = 5; }));
  EXPECT_FALSE(suits([](StoredPlan& plan) { plan.device_detail = "other"; }));
  EXPECT_FALSE(suits([](StoredPlan& plan) { ++plan.input_types.low; }));
  EXPECT_FALSE(suits([](StoredPlan& plan) { plan.options.fast_math = true; }));
  EXPECT_FALSE(suits([](StoredPlan& plan) { plan.options.fp16 = true; }));
  EXPECT_FALSE(suits([](StoredPlan& plan) { plan.options.max_workspace = 1 << 20; }));
}

TEST_F(StoredPlans, PlansOfOneProgramShareTheirPackedWeights) {
  compile_convolution();
  const auto weights = std::make_shared<WeightStore>();
  const auto addresses = [](const StoredPlan& plan) {
    std::vector<const void*> all;
    for (const Blob& array : Archive::write(plan.weights).arrays) {
      if (array.size >= 32 * 16 * 3 * 3) all.push_back(array.data.get());
    }
    return all;
  };
  StoredPlan again;
  const CompiledSegment first = compiler(weights).from_model(0, &stored);
  compiler(weights).from_model(0, &again);
  EXPECT_THAT(addresses(again),
              ::testing::AllOf(::testing::Not(::testing::IsEmpty()), addresses(stored)));
}

// As if the checksums had been repaired. Results may then be wrong, but nothing may crash.
TEST_F(StoredPlans, TamperingIsRefusedOrHarmless) {
  constexpr int kMutants = 40;
  for (int seed = 0; seed < case_count(50); ++seed) {
    compile_random(seed);
    TestModel dice(seed);
    const Record original = Archive::write(stored);
    for (int i = 0; i < kMutants; ++i) {
      Record record = original;
      std::ranges::transform(record.arrays, record.arrays.begin(), aligned_copy);
      // The first array holds the graph.
      const int64_t any = dice.between(0, std::ssize(record.arrays) - 1);
      mutate(dice.chance(10) ? record.fields : record.arrays[dice.chance(60) ? 0 : any], dice);
      try {
        StoredPlan plan;
        Archive::read(record, plan);
        results_of(load(plan));
      } catch (const Error&) {
      }
    }
  }
}

TEST(Container, AnyChangeToItsContentsIsNoticed) {
  constexpr std::string_view kMagic = "12345678";
  const Record record = Archive::write(7, Blob::of("first"), Blob::of(std::string(100, 'x')));
  const ScratchFile file;
  Container::write(file.path, kMagic, record);
  const Blob whole = read_file(file.path);

  const auto is_refused_or_same = [&](const Blob& bytes) {
    try {
      const Container container(bytes, kMagic);
      container.verify(container.record());
      return container.record().fields.text() == record.fields.text() &&
             std::ranges::equal(container.record().arrays, record.arrays, {}, &Blob::text,
                                &Blob::text);
    } catch (const Error&) {
      return true;
    }
  };
  EXPECT_EQ(Container(whole, kMagic).record().arrays.at(0).text(), "first");
  for (size_t at = 0; at < whole.size; ++at) {
    Packed<std::byte> changed(whole.bytes());
    changed.writable()[at] ^= std::byte{1};
    EXPECT_TRUE(is_refused_or_same(changed.blob())) << "byte " << at;
    EXPECT_THROW(Container(aligned_copy(whole.part(0, at)), kMagic), Error);
  }
}

}  // namespace
}  // namespace ferrule::testing
