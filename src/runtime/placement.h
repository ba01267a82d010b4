#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "graph/graph.h"

namespace ferrule {

enum class Device : uint8_t { kCpu, kGpu, kNpu, kUnknown };
enum class LayerState : uint8_t { kRan, kFused, kFolded };
enum class Evidence : uint8_t { kMeasured, kReported, kPredicted };
/// Wider integers are multiplied a byte at a time.
enum class Arithmetic : uint8_t { kFloat, kByte };

std::string_view name_of(Device device);
std::string_view name_of(LayerState state);
std::string_view name_of(Evidence evidence);

/// What one step of a plan is, for reports.
struct StepInfo {
  std::string backend;  ///< Whose kernel it is: "reference" for a slow fallback.
  std::string kernel;
  std::string layout;
  std::string reason;           ///< Why it is not on the requested backend's own kernels.
  std::vector<LayerId> layers;  ///< Its time is charged to the first.
  /// It only moves or converts data, so it names a layer's kernel only if no other step does.
  bool auxiliary = false;
  Arithmetic arithmetic = Arithmetic::kFloat;
};

/// Where one layer of the user's file ran.
struct LayerPlacement {
  Layer layer;
  LayerState state = LayerState::kFolded;
  Device device = Device::kCpu;
  Evidence evidence = Evidence::kMeasured;
  std::string backend;
  std::string kernel;  ///< Its own, or the one it is fused into. Empty if it is folded.
  std::string layout;
  std::string reason;
  std::optional<LayerId> fused_into;
  /// The layer that has the time of this one's products, if it is not folded. Unlike `fused_into`,
  /// it names another layer also where this one has a copy's time.
  std::optional<LayerId> multiplied_in;
  Arithmetic arithmetic = Arithmetic::kFloat;  ///< Of those products.
  double ms = 0;                               ///< Zero unless it ran, and was profiled.
};

/// Billions of multiply-accumulates a second, or 0 where that is not known.
struct PeakRates {
  double floats = 0;
  double bytes = 0;
};

/// One row for each layer of the user's file, in the file's order.
struct Placement {
  std::vector<LayerPlacement> layers;
  int64_t partitions = 1;
  int64_t boundary_bytes = 0;
  /// Time in slow reference kernels, and in all steps. Both are zero unless profiled.
  double reference_ms = 0;
  double total_ms = 0;
  PeakRates peak;  ///< Of the threads that ran it, if it was profiled.
};

/// Accounts for `layers` by the steps that do their work. `step_ms` is empty, or one time a step.
Placement place_layers(std::span<const Layer> layers, std::string_view backend,
                       std::span<const StepInfo> steps, std::span<const double> step_ms);

}  // namespace ferrule
