#pragma once

#include <functional>
#include <initializer_list>
#include <map>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "graph/graph.h"
#include "ops/builder.h"

namespace ferrule {

/// No rewrite gives a node more layers than this. Each copies its nodes' layers, so merging without
/// end would take quadratic time.
inline constexpr size_t kMostLayers = 64;

struct Derived {
  Tensor source;
  Tensor result;
};
/// What rules have made of constants in one walk over a graph, by purpose and the source's
/// elements.
using DerivedConstants = std::multimap<std::pair<std::string_view, const void*>, Derived>;

/// A rule's view of the graph around one node, the root, and its means to build a replacement.
/// Nodes that it builds and does not use are dropped.
class Patch {
 public:
  Patch(Graph& graph, std::span<const int> uses, DerivedConstants& derived, NodeId root)
      : graph_(graph), builder_(graph), uses_(uses), derived_(derived), root_(root) {}

  const Graph& graph() const { return graph_; }
  NodeId id() const { return root_; }
  const Node& root() const { return graph_[root_]; }
  NodeId input(size_t index) const { return root().inputs[index]; }
  const Node& operator[](NodeId id) const { return graph_[id]; }
  const Element& element(NodeId id) const { return graph_[id].type.element; }
  const Shape& shape(NodeId id) const { return graph_[id].type.shape; }

  template <class T>
  const T* as(NodeId id) const {
    return graph_[id].op.as<T>();
  }

  /// How many inputs of nodes, and outputs of the graph, name this node.
  int uses(NodeId id) const { return uses_[id]; }
  bool is_f32(NodeId id) const { return graph_[id].type.dtype() == DType::kF32; }
  /// The value of a constant that has one element.
  std::optional<double> scalar(NodeId id) const;

  /// A builder whose nodes take over the layers of `nodes`. The first is charged the time.
  Builder& replacing(std::span<const NodeId> nodes);
  Builder& replacing(std::initializer_list<NodeId> nodes) { return replacing(std::span(nodes)); }

  /// The constant that `make()` builds from the constant `source`. All who ask for the same
  /// `purpose` share its elements, as the thousands of steps of an unrolled loop must.
  NodeId derive(std::string_view purpose, NodeId source, const std::function<NodeId()>& make);

  /// Declares that the work of `node` cancels out, so that its layers need no successor.
  void fold(NodeId node);

 private:
  Graph& graph_;
  Builder builder_;
  std::span<const int> uses_;
  DerivedConstants& derived_;
  NodeId root_;
};

/// The pattern is there, but a precondition fails.
struct Decline {
  std::string_view reason;
};

/// A node of the root's type to take its place, a Decline, or, by default, no match.
struct Outcome {
  Outcome() = default;
  Outcome(NodeId node) : replacement(node) {}
  Outcome(Decline decline) : reason(decline.reason) {}

  std::optional<NodeId> replacement;
  std::string_view reason;
};

struct Rule {
  std::string_view name;
  Outcome (*apply)(Patch& patch);
};

#define FERRULE_RULE(function) \
  ::ferrule::Rule { #function, function }

struct Declined {
  std::string_view rule;
  LayerId layer = 0;
  std::string_view reason;
};

/// Applies the first of `rules` that matches, node after node, until none does; then verifies the
/// graph, if it has changed. Returns the matches that remain because their rule declined.
std::vector<Declined> rewrite(Graph& graph, std::initializer_list<Rule> rules);

}  // namespace ferrule
