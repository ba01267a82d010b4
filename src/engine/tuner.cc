#include "engine/tuner.h"

#include <algorithm>
#include <limits>
#include <map>
#include <numeric>
#include <utility>
#include <vector>

#include "base/error.h"

namespace ferrule {
namespace {

struct Trial {
  Trial(Choices wanted, const MakePlan& make_plan)
      : choices(std::move(wanted)),
        plan(make_plan(choices)),
        step_ms(plan.steps().size(), std::numeric_limits<double>::infinity()) {}

  double total_ms() const { return std::reduce(step_ms.begin(), step_ms.end()); }

  Choices choices;
  Plan plan;
  std::vector<double> step_ms;  ///< The least of each, since noise only adds.
};

/// The trials take turns, so that a busy spell or a change of clock speed falls on all alike.
void race(std::span<Trial> trials, const TimePlan& time_plan) {
  constexpr int kLeastRounds = 6;
  constexpr int kMostRounds = 200;
  constexpr double kMsForEach = 300;
  for (int round = 0; round < kMostRounds; ++round) {
    if (round >= kLeastRounds && round * trials.front().total_ms() > kMsForEach) return;
    for (Trial& trial : trials) {
      std::vector<double> ms(trial.step_ms.size());
      time_plan(trial.plan, ms);
      std::ranges::transform(ms, trial.step_ms, trial.step_ms.begin(), std::ranges::min);
    }
  }
}

/// Sets of layers whose time can be compared between trials. Layers that one trial does in one step
/// and another in several belong together.
class Regions {
 public:
  explicit Regions(std::span<const Trial> trials) {
    for_each_step(trials, [&](const auto& layers) { parents_[layers.front()] = layers.front(); });
    const std::map<LayerId, LayerId> charged = parents_;
    for_each_step(trials, [&](const auto& layers) {
      for (const LayerId layer : layers) {
        if (charged.contains(layer)) parents_[of(layer)] = of(layers.front());
        parents_.try_emplace(layer, layers.front());
      }
    });
  }

  LayerId of(LayerId layer) const {
    for (auto up = parents_.find(layer); up != parents_.end() && up->second != layer;) {
      up = parents_.find(layer = up->second);
    }
    return layer;
  }

  std::map<LayerId, double> times(const Trial& trial) const {
    std::map<LayerId, double> ms;
    for (size_t i = 0; i < trial.step_ms.size(); ++i) {
      const std::vector<LayerId>& layers = trial.plan.steps()[i].layers;
      if (!layers.empty()) ms[of(layers.front())] += trial.step_ms[i];
    }
    return ms;
  }

 private:
  template <class Visit>
  static void for_each_step(std::span<const Trial> trials, Visit visit) {
    for (const Trial& trial : trials) {
      for (const StepInfo& step : trial.plan.steps()) {
        if (!step.layers.empty()) visit(step.layers);
      }
    }
  }

  std::map<LayerId, LayerId> parents_;
};

/// The plan as it stands, and then one for each option of `knob`.
std::vector<Trial> trials_of(Knob knob, const Choices& settled, const MakePlan& make_plan) {
  std::vector<Trial> trials;
  int options = 0;
  for (const auto& [point, decision] : trials.emplace_back(settled, make_plan).choices.made()) {
    if (point.second == knob) options = std::max(options, decision.options);
  }
  for (int option = 0; option < options; ++option) {
    Choices choices = settled;
    choices.set_all(knob, option);
    try {
      trials.emplace_back(std::move(choices), make_plan);
    } catch (const Error& error) {
      if (error.fault() != Fault::kArgument) throw;  // Otherwise it is over the workspace.
    }
  }
  return trials;
}

/// `choices`, with each region's decisions taken from the trial that was clearly fastest there.
Choices best_of(std::span<const Trial> trials, Knob knob, Choices choices) {
  constexpr double kClearWin = 0.98;
  const Regions regions(trials);
  std::map<LayerId, double> to_beat = regions.times(trials.front());
  for (auto& [region, ms] : to_beat) ms *= kClearWin;
  std::map<LayerId, const Trial*> winners;
  for (const Trial& trial : trials.subspan(1)) {
    for (const auto& [region, ms] : regions.times(trial)) {
      if (ms >= to_beat[region]) continue;
      to_beat[region] = ms;
      winners[region] = &trial;
    }
  }
  for (const Trial& trial : trials.subspan(1)) {
    for (const auto& [point, decision] : trial.choices.made()) {
      if (point.second == knob && winners[regions.of(decision.layer)] == &trial) {
        choices.set(point, decision.taken);
      }
    }
  }
  return choices;
}

}  // namespace

Choices tune(int level, const MakePlan& make_plan, const TimePlan& time_plan) {
  Choices settled;
  for (int i = 0; i < level; ++i) {
    const auto knob = static_cast<Knob>(i);
    std::vector<Trial> trials = trials_of(knob, settled, make_plan);
    if (trials.size() == 1) continue;
    race(trials, time_plan);
    Choices best = best_of(trials, knob, settled);

    // Neighbours share the caches, so the winners must also win together.
    std::vector<Trial> final;
    final.emplace_back(settled, make_plan);
    final.emplace_back(best, make_plan);
    race(final, time_plan);
    if (final[1].total_ms() < final[0].total_ms()) settled = std::move(best);
  }
  return settled;
}

}  // namespace ferrule
