#pragma once

#include <functional>
#include <span>

#include "runtime/backend.h"

namespace ferrule {

/// Plans the graph with `choices`, which afterwards hold the decisions that were made.
using MakePlan = std::function<Plan(Choices& choices)>;
/// Runs a plan once, and adds the milliseconds of each step to `step_ms`.
using TimePlan = std::function<void(const Plan& plan, std::span<double> step_ms)>;

/// Measures the options of the first `level` knobs, one knob after another, and sets those that
/// beat the cost model's. One plan tries the same option at every node, so the number of plans does
/// not grow with the graph.
Choices tune(int level, const MakePlan& make_plan, const TimePlan& time_plan);

}  // namespace ferrule
