#include "runtime/placement.h"

#include <array>
#include <tuple>

namespace ferrule {
namespace {

template <class Enum, size_t kCount>
std::string_view pick(Enum value, const char* const (&names)[kCount]) {
  return std::to_array(names).at(static_cast<size_t>(value));
}

/// Of the steps that work for a layer, the highest by this order describes it.
auto prominence(const StepInfo& step, LayerId layer) {
  return std::tuple(!step.reason.empty(), step.layers.front() == layer, !step.auxiliary);
}

/// Likewise, the highest by this order does its multiplications.
auto diligence(const StepInfo& step, LayerId layer) {
  return std::tuple(!step.auxiliary, step.layers.front() == layer);
}

}  // namespace

std::string_view name_of(Device device) { return pick(device, {"cpu", "gpu", "npu", "unknown"}); }

std::string_view name_of(LayerState state) { return pick(state, {"ran", "fused", "folded"}); }

std::string_view name_of(Evidence evidence) {
  return pick(evidence, {"measured", "reported", "predicted"});
}

Placement place_layers(std::span<const Layer> layers, std::string_view backend,
                       std::span<const StepInfo> steps, std::span<const double> step_ms) {
  Placement placement;
  for (const Layer& layer : layers) {
    placement.layers.push_back({.layer = layer, .backend = std::string(backend)});
  }

  std::vector<const StepInfo*> described_by(layers.size());
  std::vector<const StepInfo*> multiplied_by(layers.size());
  for (size_t i = 0; i < steps.size(); ++i) {
    const StepInfo& step = steps[i];
    const double ms = step_ms.empty() ? 0 : step_ms[i];
    placement.total_ms += ms;
    if (step.backend == "reference") placement.reference_ms += ms;
    if (step.layers.empty()) continue;
    placement.layers[step.layers.front()].ms += ms;
    placement.layers[step.layers.front()].state = LayerState::kRan;
    for (const LayerId layer : step.layers) {
      const auto compete = [&](const StepInfo*& best, auto order) {
        if (best == nullptr || order(step, layer) > order(*best, layer)) best = &step;
      };
      compete(described_by[layer], prominence);
      compete(multiplied_by[layer], diligence);
    }
  }

  for (size_t layer = 0; layer < layers.size(); ++layer) {
    const StepInfo* step = described_by[layer];
    if (step == nullptr) continue;
    LayerPlacement& row = placement.layers[layer];
    row.backend = step->backend;
    row.kernel = step->kernel;
    row.layout = step->layout;
    row.reason = step->reason;
    row.multiplied_in = multiplied_by[layer]->layers.front();
    row.arithmetic = multiplied_by[layer]->arithmetic;
    if (row.state == LayerState::kRan) continue;
    row.state = LayerState::kFused;
    row.fused_into = step->layers.front();
  }
  return placement;
}

}  // namespace ferrule
