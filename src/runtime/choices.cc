#include "runtime/choices.h"

namespace ferrule {

int Choices::choose(const Graph& graph, const Point& point, int options, int preferred) {
  if (options < 2) return preferred;
  int taken = preferred;
  const auto consider = [&](const auto& settings, const auto& key) {
    const auto found = settings.find(key);
    if (found == settings.end() || found->second < 0 || found->second >= options) return;
    taken = found->second;
  };
  if (wanted_.contains(point.second)) consider(wanted_.at(point.second), point.first);
  consider(everywhere_, point.second);
  made_[point] = {options, taken, graph[point.first].layers.front()};
  return taken;
}

}  // namespace ferrule
