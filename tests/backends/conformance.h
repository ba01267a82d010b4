#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "backends/cpu/cpu_backend.h"
#include "ops/window.h"
#include "support/model.h"

namespace ferrule::testing {

/// The instruction sets of this CPU, and VNNI's kernels with emulated products if it has AVX2
/// alone.
std::vector<const cpu::Kernels*> tested_kernels();

/// A suite that runs once for each of those.
class Conformance : public ::testing::TestWithParam<const cpu::Kernels*> {
 protected:
  /// Expects the graph to run on fast kernels alone, within `steps` of the reference, and to the
  /// same bits on each number of `threads` as on one.
  static Result expect_conforms(TestModel& model, const std::vector<NodeId>& outputs, int steps,
                                const std::vector<int>& threads = {}, const Choices& choices = {}) {
    const Graph graph = model.finish(outputs);
    const auto backend = make_cpu_backend(*GetParam());
    const Result expected = run_reference(graph, model.inputs());
    const auto run_on = [&](int count) {
      Compilation compilation{.options = {.threads = count}, .choices = choices};
      return run(*backend, graph, model.inputs(), compilation);
    };
    Result actual = run_on(1);
    for (const StepInfo& step : actual.steps) EXPECT_EQ(step.reason, "");
    for (size_t i = 0; i < outputs.size(); ++i) {
      EXPECT_TRUE(agrees(actual.outputs[i], expected.outputs[i], steps)) << "output " << i;
    }
    for (const int count : threads) {
      const Result threaded = run_on(count);
      for (size_t i = 0; i < outputs.size(); ++i) {
        EXPECT_TRUE(std::ranges::equal(threaded.outputs[i].bytes(), actual.outputs[i].bytes()))
            << "output " << i << " on " << count << " threads";
      }
    }
    return actual;
  }

  /// Calls `body(model)` for one seed after another, until one fails.
  template <class Body>
  static void for_each_seed(int usual, Body body) {
    for (int seed = 0; seed < case_count(usual) && !HasFailure(); ++seed) {
      SCOPED_TRACE("seed " + std::to_string(seed));
      TestModel model(seed);
      body(model);
    }
  }
};

#define FERRULE_FOR_EACH_ISA(Suite)                                           \
  INSTANTIATE_TEST_SUITE_P(Cpu, Suite, ::testing::ValuesIn(tested_kernels()), \
                           [](const auto& isa) { return isa.param->isa; })

/// A window that fits `extent`, and always has a tap inside it unless it is dilated.
inline Slide random_slide(TestModel& model, int64_t extent, bool dilates = true) {
  Slide slide{model.pick({1, 1, 2, 3, 3, 3, 5, 7}), model.pick({1, 1, 1, 2, 2, 3}),
              dilates ? model.pick({1, 1, 1, 2, 5}) : 1};
  slide.pad_before = model.between(0, slide.size - 1);
  slide.pad_after = model.between(0, slide.size - 1);
  if (slide.pad_before + extent + slide.pad_after < slide.reach()) slide.pad_same(extent);
  return slide;
}

inline Element random_bytes(TestModel& model, float scale) {
  const auto zero_point = static_cast<int32_t>(model.between(0, 255));
  scale *= static_cast<float>(model.between(50, 200)) / 100;
  return model.chance(50) ? quantized(scale, zero_point, DType::kU8)
                          : quantized(scale, zero_point - 128);
}

inline Element random_shorts(TestModel& model, float scale) {
  const auto zero_point = static_cast<int32_t>(model.chance(60) ? 0 : model.between(-3000, 3000));
  scale *= static_cast<float>(model.between(50, 200)) / 25600;
  return model.chance(80) ? quantized(scale, zero_point, DType::kI16)
                          : quantized(scale, zero_point + 32768, DType::kU16);
}

inline Element random_element(TestModel& model) {
  if (model.chance(20)) return random_shorts(model, 0.03F);
  return model.chance(50) ? Element{} : random_bytes(model, 0.03F);
}

/// Float for float, else integers as wide, with another scale.
inline Element like(TestModel& model, const Element& element, float scale = 0.03F) {
  if (!element.quantized()) return element;
  return is_byte(element.dtype) ? random_bytes(model, scale) : random_shorts(model, scale);
}

inline Shape random_image(TestModel& model, int64_t channels) {
  if (model.chance(10))
    return {model.pick({1, 2, 17}), model.between(1, 2), model.between(1, 2), channels};
  return {model.pick({1, 1, 1, 2}), model.between(1, 24), model.between(1, 37), channels};
}

inline Shape random_shape(TestModel& model) {
  Shape shape(model.between(1, 4));
  for (int64_t& extent : shape) extent = model.pick({1, 2, 3, 4, 5, 7});
  shape[model.between(0, std::ssize(shape) - 1)] = model.between(1, 150);
  return shape;
}

inline Window random_window(TestModel& model, const Shape& image, bool dilates = true) {
  return {random_slide(model, image[1], dilates), random_slide(model, image[2], dilates)};
}

template <class Convolution>
NodeId random_conv(TestModel& model, const Shape& image, int64_t outputs, const Convolution& conv) {
  const Element element = random_element(model);
  const Shape filter{outputs, conv.window.y.size, conv.window.x.size, image[3] / conv.groups};
  Element weights = element.quantized() && model.chance(85) ? random_bytes(model, 0.01F)
                                                            : like(model, element, 0.01F);
  if (weights.quantized() && outputs > 1 && model.chance(60)) {
    weights = {DType::kI8, {{}, std::vector<int32_t>(outputs)}};
    for (int64_t i = 0; i < outputs; ++i) {
      weights.quant.scales.push_back(random_bytes(model, 0.01F).quant.scale());
    }
  }
  const int64_t depth = element_count(filter) / outputs;
  const Element result = like(model, element, 0.05F * std::sqrt(static_cast<float>(depth)));
  return model.add(
      conv,
      {model.input(image, element), model.constant(filter, weights), model.constant({outputs})},
      result);
}

/// Pads may be negative, and leave at least one output.
inline Slide random_transposed_slide(TestModel& model, int64_t extent) {
  Slide slide{model.pick({1, 2, 2, 3, 4, 5}), model.pick({1, 2, 2, 3, 4}),
              model.pick({1, 1, 1, 2})};
  const int64_t spare = (slide.inputs_for(extent) - 1) / 2;
  slide.pad_before = std::min(model.between(-2, 5), spare);
  slide.pad_after = std::min(model.between(-3, 5), spare);
  return slide;
}

}  // namespace ferrule::testing
