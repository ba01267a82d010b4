#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "backends/cpu/kernels.h"
#include "backends/cpu/steps/depth_first_step.h"
#include "backends/cpu/storage.h"
#include "backends/cpu/view.h"
#include "runtime/backend.h"

namespace ferrule::cpu {

/// Results written in runs shorter than this are better copied to their destination afterwards.
inline constexpr int64_t kUsefulRun = 64;

/// What the functions in steps/ share as they turn a graph into a plan, one node at a time. It
/// tracks where each result is, and copies one to another layout only when a kernel asks for it.
class Planner {
 public:
  Planner(const Graph& graph, const Kernels& kernels, Compilation& compilation, Plan& plan);

  const Graph& graph() const { return graph_; }
  const Kernels& kernels() const { return kernels_; }
  int threads() const { return plan_.threads(); }
  Storage& storage() { return storage_; }
  const CompileOptions& options() const { return compilation_.options; }
  /// The most that a step's `scratch_bytes` may be. A step that cannot fit should take the least
  /// that it can, which the plan's error then reports.
  int64_t scratch_limit() const;
  /// Whether the result's memory may last have been written by another thread.
  bool shares_result() const { return threads() > 1 && !is_banded(); }

  /// `T(constant, params...)`, shared with whoever asks for the same, or read from a bundle; see
  /// Packing. Steps read their filters' elements in no other way, or a bundle would load slowly.
  template <class T, class... Params>
  std::shared_ptr<const T> packed(const Tensor& constant, const Params&... params) const {
    return compilation_.weights.get<T>(constant, params...);
  }

  /// Which of `count` ways to take for the current node, or for node `id`: `preferred`, unless
  /// tuning has found a faster. Each must be correct and within the options. Asking again with the
  /// same `count` gives the same answer.
  int choose(Knob knob, int count, int preferred) const {
    return choose(current_, knob, count, preferred);
  }
  int choose(NodeId id, Knob knob, int count, int preferred) const {
    return compilation_.choices.choose(graph_, {id, knob}, count, preferred);
  }

  /// Comes before any link of `chain` is planned.
  void run_depth_first(DepthFirstChain chain);

  /// Makes `id` the node that the functions below speak of. Its inputs must have results.
  void begin(NodeId id) { current_ = id; }
  NodeId id() const { return current_; }
  const Node& node() const { return graph_[current_]; }
  const Node& input_node(size_t index) const { return graph_[node().inputs[index]]; }

  /// An input, however it happens to lie.
  View input(size_t index) { return view(node().inputs[index]); }
  View input_as(size_t index, const Layout& layout) { return rearranged(input(index), layout); }
  View dense_input(size_t index);
  /// An image whose rows are adjoining words.
  View input_planes(size_t index);
  /// Likewise, with kMargin bytes that may be read around each row.
  View input_planes_with_margins(size_t index);
  /// A copy of `from` in `layout`, which later users share. Constants are copied now, and all else
  /// by a step.
  View rearranged(const View& from, const Layout& layout);

  bool is_constant(const View& view) const { return constants_.contains(view.buffer); }

  /// Memory for the result; see Storage::allocate.
  View allocate(const Layout& layout, int64_t min_run = kUsefulRun);
  /// Memory for an image whose planes are adjoining words.
  View allocate_planes();
  /// Says that the result is in memory that exists already.
  void alias(const View& view) { views_[current_] = view; }

  void add_step(std::unique_ptr<Step> step, std::string kernel, const View& output,
                const std::vector<View>& inputs);
  /// Likewise, for a step that may be a link of a chain, which is added with its last.
  void add_row_step(std::unique_ptr<RowStep> step, const std::string& kernel, const View& output,
                    const std::vector<View>& inputs);
  /// Likewise, for a step that only prepares the input of the node's own.
  void add_helper(std::unique_ptr<Step> step, std::string kernel, const View& output,
                  const std::vector<View>& inputs);
  /// Adds a step that copies, unless the elements are in place already.
  void copy(const View& from, const View& to);
  /// Computes the node on the reference kernel.
  void fall_back(std::string reason);
  /// Copies whichever outputs were not computed in place.
  void deliver_outputs();

 private:
  struct Copy {
    View original;
    Layout layout;
    View view;
  };

  /// A chain whose links are being planned.
  struct OpenChain {
    std::unique_ptr<DepthFirstStep> step;
    NodeId last;
    StepInfo info;
    std::vector<BufferId> uses;
  };

  bool is_banded() const;
  View view(NodeId id);
  View constant(const Tensor& tensor, View view);
  View copied(const View& from, const Layout& layout);
  StepInfo describe(std::string kernel, const View& output, bool auxiliary) const;

  const Graph& graph_;
  const Kernels& kernels_;
  Compilation& compilation_;
  Plan& plan_;
  Storage storage_;
  NodeId current_ = 0;
  std::map<NodeId, View> views_;
  std::multimap<std::pair<BufferId, int64_t>, Copy> copies_;  ///< By where the original starts.
  std::map<BufferId, std::byte*> constants_;
  std::map<NodeId, std::shared_ptr<OpenChain>> chains_;  ///< By each of their links.
};

}  // namespace ferrule::cpu
