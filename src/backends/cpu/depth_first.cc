#include "backends/cpu/depth_first.h"

#include <algorithm>
#include <array>
#include <optional>

#include "backends/cpu/steps/split.h"
#include "backends/cpu/steps/steps.h"
#include "backends/cpu/steps/winograd_tiling.h"
#include "backends/cpu/support.h"

namespace ferrule::cpu {
namespace {

/// Smaller results stay near enough in the caches anyway.
constexpr int64_t kWorthBanding = 1000 << 10;
/// What the bands of a chain aim for, and the most that they may take.
constexpr int64_t kUsualBands = 384 << 10;
constexpr int64_t kLargestBands = 768 << 10;
/// On several threads, smaller ones pay too: a band never passes from one core's cache to
/// another's.
constexpr int64_t kWorthKeepingPrivate = 8 << 10;
/// The most work that threads may add, by repeating rows or by waiting for each other.
constexpr double kMostWaste = 1.2;

int64_t bytes_of_row(const Node& node) {
  return node.type.shape[2] * round_up(node.type.shape[3] * size_of(node.type.dtype()), kWord);
}

/// The planner's current node as a link, if its step is a RowStep that does well on a few rows.
std::optional<Link> as_link(const Planner& planner) {
  const Node& node = planner.node();
  const auto* conv = node.op.as<FusedConv>();
  const auto* pool = node.op.as<Pool>();
  if ((!conv && !pool) || node.type.count() == 0 || why_no_kernel(planner.graph(), node)) return {};
  if (node.type.shape[1] == 1 || (conv && is_wide(planner.graph(), node))) return {};
  Link link{planner.id(), (conv ? conv->conv.window : pool->window).y, node.type.shape[1]};
  link.by_planes = pool || is_depthwise(planner.graph(), node);
  if (link.by_planes) return link;
  if (const auto layout = choose_winograd(planner, conv->conv)) {
    if (!layout->transformed) return {};
    link.unit = winograd_unit(planner, *layout);
  }
  return link;
}

/// Sets `held` for bands of `band` rows, and gives their bytes.
int64_t hold_bands(const Graph& graph, DepthFirstChain& chain, int64_t band) {
  chain.band = band;
  const Link last = chain.links.back();
  std::array<Range, kMaxLinks> rows;
  for (Link& link : chain.links) link.held = 1;
  for (int64_t top = 0; top < last.height; top += last.unit) {
    chain.rows_for({top, std::min(band, last.height - top)}, rows);
    for (size_t i = 0; i < chain.links.size(); ++i)
      chain.links[i].held = std::max(chain.links[i].held, rows.at(i).count);
  }
  int64_t bytes = 0;
  for (const Link& link : std::span(chain.links).first(chain.links.size() - 1))
    bytes += link.held * bytes_of_row(graph[link.node]);
  return bytes;
}

/// The work of the longest of `tasks`, times their number, over that of the whole.
double waste_of(const Graph& graph, const DepthFirstChain& chain, int64_t tasks) {
  const Split split(chain.links.back().height, tasks, chain.links.back().unit);
  std::array<Range, kMaxLinks> rows;
  chain.rows_for({split.begin(split.pieces() / 2), split.longest()}, rows);
  double longest = 0;
  double whole = 0;
  for (size_t i = 0; i < chain.links.size(); ++i) {
    const Node& node = graph[chain.links[i].node];
    const auto work = static_cast<double>(node.op.macs(graph.input_types(node), node.type) +
                                          16 * node.type.count());
    whole += work;
    longest +=
        work * static_cast<double>(rows.at(i).count) / static_cast<double>(chain.links[i].height);
  }
  return longest * static_cast<double>(tasks) / whole;
}

/// Chooses the band and the tasks. Returns whether the chain is then any good.
bool shape_chain(const Planner& planner, DepthFirstChain& chain) {
  constexpr int64_t kTallestBand = 32;
  const Graph& graph = planner.graph();
  // The links at the end that take any number of rows follow the one before them.
  for (size_t i = 1; i < chain.links.size(); ++i) {
    Link& link = chain.links[i];
    if (link.unit == 1 && link.rows == Slide{}) link.unit = chain.links[i - 1].unit;
  }
  const int64_t unit = chain.links.back().unit;
  int64_t band = unit > 1 ? unit : window_unit(chain.links.back().height);
  while (band < std::min(kTallestBand, chain.links.back().height / planner.threads()) &&
         hold_bands(graph, chain, 2 * band) <= kUsualBands)
    band *= 2;
  const int64_t bytes = hold_bands(graph, chain, band);

  int64_t whole = 0;
  for (const Link& link : std::span(chain.links).first(chain.links.size() - 1))
    whole += link.height * bytes_of_row(graph[link.node]);
  // A few tasks for each thread let fast cores make up for slow ones.
  const int threads = planner.threads();
  chain.tasks = threads > 1 && waste_of(graph, chain, 2 * threads) < 1.02 ? 2 * threads : threads;
  return (bytes <= kLargestBands || 8 * bytes <= whole) && (threads > 1 || 2 * bytes <= whole) &&
         waste_of(graph, chain, chain.tasks) <= kMostWaste;
}

/// Whether each row of its result has the same row of its input among those that it reads.
bool keeps_rows(const Link& link) {
  const Slide& rows = link.rows;
  return rows.stride == 1 && rows.pad_before >= 0 && rows.pad_after >= 0 &&
         rows.pad_before + rows.pad_after == rows.reach() - 1;
}

/// Grows chains through a graph.
class ChainFinder {
 public:
  explicit ChainFinder(Planner& planner)
      : planner_(planner),
        graph_(planner.graph()),
        links_(graph_.size()),
        uses_(graph_.size()),
        next_(graph_.size()) {
    for (NodeId id = graph_.size(); id-- > 0;) {
      for (const NodeId input : graph_[id].inputs) ++uses_[input];
      if (!graph_[id].op) continue;
      planner.begin(id);
      links_[id] = as_link(planner);
      if (links_[id]) next_[graph_[id].inputs[0]] = id;
    }
    for (const Port& output : graph_.outputs) ++uses_[output.node];
  }

  /// The longest that pays, from a node that is in no earlier chain.
  std::optional<DepthFirstChain> chain_from(NodeId id) {
    if (!links_[id]) return {};
    DepthFirstChain chain{{*links_[id]}};
    while (std::optional<DepthFirstChain> longer = extended(chain)) {
      const Link& last = chain.links.back();
      const bool large = is_worth_banding(last, longer->links[chain.links.size()]);
      const bool good = shape_chain(planner_, *longer);
      if (planner_.choose(last.node, Knob::kFusion, 2, large && good ? 1 : 0) == 0) break;
      chain = std::move(*longer);
    }
    if (chain.links.size() == 1) return {};
    for (const Link& link : chain.links) links_[link.node].reset();
    return chain;
  }

 private:
  bool is_worth_banding(const Link& link, const Link& reader) const {
    const int64_t bytes = link.height * bytes_of_row(graph_[link.node]);
    if (bytes >= kWorthBanding) return true;
    // A chain is best cut where a block ends: after a convolution that narrows its input.
    const Node& node = graph_[link.node];
    const bool narrows = node.type.shape[3] < graph_[node.inputs[0]].type.shape[3];
    return planner_.threads() > 1 && bytes >= kWorthKeepingPrivate && !narrows &&
           (link.by_planes || reader.by_planes);
  }

  /// With the fewest further links that leave no other reader of the results before them.
  std::optional<DepthFirstChain> extended(DepthFirstChain chain) const {
    const size_t first = chain.links.size() - 1;
    int64_t unmet = 0;
    do {
      const NodeId last = chain.links.back().node;
      const std::optional<NodeId> id = next_[last];
      if (!id || !links_[*id] || chain.links.size() == kMaxLinks) return {};
      unmet += uses_[last];
      const Node& node = graph_[*id];
      for (Link& earlier : std::span(chain.links).subspan(first)) {
        const int64_t reads = std::ranges::count(node.inputs, earlier.node);
        const bool residual = reads > (earlier.node == last ? 1 : 0);
        if (residual && graph_[earlier.node].type.shape != node.type.shape) return {};
        if (reads > 0) earlier.last_reader = chain.links.size();
        unmet -= reads;
      }
      const Link& link = chain.links.emplace_back(*links_[*id]);
      const bool plain = chain.links.size() == first + 2 && uses_[last] == 1;
      if (!plain && !keeps_rows(link)) return {};
    } while (unmet > 0);
    return chain;
  }

  Planner& planner_;
  const Graph& graph_;
  std::vector<std::optional<Link>> links_;
  std::vector<int64_t> uses_;
  std::vector<std::optional<NodeId>> next_;  ///< The first link that has a node as its image.
};

}  // namespace

void DepthFirstChain::rows_for(Range last, std::span<Range> rows,
                               const std::array<int64_t, kMaxLinks>& made) const {
  int64_t begin = last.start;
  int64_t end = last.start + last.count;
  for (size_t i = links.size(); i-- > 0;) {
    const Link& link = links[i];
    begin = std::max(std::clamp<int64_t>(begin, 0, link.height) / link.unit * link.unit, made[i]);
    end = std::clamp(round_up(std::max<int64_t>(end, 0), link.unit), begin, link.height);
    rows[i] = {begin, end - begin};
    const int64_t first = link.rows.source(begin, 0);
    std::tie(begin, end) = end > begin ? std::pair(first, first + link.rows.inputs_for(end - begin))
                                       : std::pair<int64_t, int64_t>();
  }
}

std::vector<DepthFirstChain> find_chains(Planner& planner) {
  // Bands are scratch memory too, and no layer needs them.
  if (planner.options().max_workspace != CompileOptions::kUnlimited) return {};
  ChainFinder finder(planner);
  std::vector<DepthFirstChain> chains;
  for (NodeId id = 0; id < planner.graph().size(); ++id) {
    if (auto chain = finder.chain_from(id)) chains.push_back(std::move(*chain));
  }
  return chains;
}

}  // namespace ferrule::cpu
