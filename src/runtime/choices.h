#pragma once

#include <cstdint>
#include <map>
#include <utility>

#include "base/archive.h"
#include "graph/graph.h"

namespace ferrule {

/// What a backend can do in several ways, in the order in which tuning measures them.
enum class Knob : uint8_t { kAlgorithm, kTile, kFusion };

/// The decisions of one compilation. A backend asks where it has several correct options, and gets
/// its own cost model's answer unless another was set beforehand.
class Choices {
 public:
  /// A node of the backend's lowered graph, and what is decided about it.
  using Point = std::pair<NodeId, Knob>;
  struct Decision {
    int options = 0;
    int taken = 0;
    LayerId layer = 0;  ///< The one that the node's time is charged to.
  };

  void set(const Point& point, int option) { wanted_[point.second][point.first] = option; }
  void unset(Knob knob) { wanted_.erase(knob); }
  /// Sets `option` for every point of `knob` that has so many.
  void set_all(Knob knob, int option) { everywhere_[knob] = option; }

  /// One of `options`, from 0. An option that was set but is not among them is ignored.
  int choose(const Graph& graph, const Point& point, int options, int preferred);

  /// What was asked, where there was more than one option.
  const std::map<Point, Decision>& made() const { return made_; }

  /// Only what was set point by point.
  void members(Archive& archive) { archive(wanted_); }

 private:
  std::map<Knob, std::map<NodeId, int>> wanted_;
  std::map<Knob, int> everywhere_;
  std::map<Point, Decision> made_;
};

}  // namespace ferrule
