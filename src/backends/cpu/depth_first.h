#pragma once

#include <array>
#include <span>
#include <vector>

#include "graph/graph.h"
#include "ops/movement.h"
#include "ops/window.h"

namespace ferrule::cpu {

class Planner;

/// One of a few convolutions and poolings, each of which reads the result of the one before. Only
/// the last result leaves the chain, though later links may take the others as residuals. A chain
/// runs a band of rows at a time, so those never exist whole. It gives the same bits as its steps
/// would.
struct Link {
  NodeId node = 0;
  Slide rows;  ///< Over its input.
  int64_t height = 0;
  /// It makes rows in whole multiples of this many, counted from the top.
  int64_t unit = 1;
  /// How many rows of its result are held at once. The last link's result is whole.
  int64_t held = 0;
  /// The last link that reads its result.
  size_t last_reader = 0;
  bool by_planes = false;  ///< It is depthwise, or a pooling.
};

inline constexpr size_t kMaxLinks = 8;

struct DepthFirstChain {
  std::vector<Link> links;
  int64_t band = 0;  ///< Rows of the last result that are made at once.
  int64_t tasks = 1;

  /// The rows that each link must make for the last to make `last`, if it has made those above its
  /// entry in `made`.
  void rows_for(Range last, std::span<Range> rows,
                const std::array<int64_t, kMaxLinks>& made = {}) const;
};

/// The chains of the planner's graph that are worth running depth first.
std::vector<DepthFirstChain> find_chains(Planner& planner);

}  // namespace ferrule::cpu
