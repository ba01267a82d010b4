#include "plugins/ort/provider.h"

#include <algorithm>
#include <utility>

#include "plugins/claim.h"

namespace ferrule::provider {
namespace {

constexpr const char* kHost = "ONNX Runtime";

size_t least_id(const host::Api& api, const std::vector<const host::Node*>& nodes) {
  size_t least = SIZE_MAX;
  for (const host::Node* node : nodes) least = std::min(least, api.get<size_t>(api.node_id, node));
  return least;
}

}  // namespace

Provider::Provider(const host::Api& api, plugin::Options options)
    : api_(api),
      options_(std::move(options)),
      session_(options_.on_new_pool()),
      ledger_(std::make_shared<plugin::Ledger>(options_, log_, kHost)) {
  name = [](const Ep*) { return kName; };
  get_capability = [](Ep* ep, const host::Graph* graph, host::SupportInfo* support) {
    auto& self = *static_cast<Provider*>(ep);
    return self.api_.answer([&] { self.claim(graph, support); });
  };
  compile = [](Ep* ep, const host::Graph** graphs, const host::Node** fused, size_t count,
               host::ComputeInfo** kernels, host::Node**) {
    auto& self = *static_cast<Provider*>(ep);
    return self.api_.answer([&] {
      for (size_t i = 0; i < count; ++i)
        kernels[i] = self.kernel_for(graphs[i], fused[i]).release();
    });
  };
  release_compute_infos = [](Ep*, host::ComputeInfo** kernels, size_t count) {
    api::call([&] {
      for (host::ComputeInfo* kernel : std::span(kernels, count))
        delete static_cast<Kernel*>(kernel);
    });
  };
  // With no kernel, this is the first sign that the host has no more to offer.
  on_run_start = [](Ep* ep, const void*) -> host::Status* {
    const auto& self = *static_cast<Provider*>(ep);
    if (self.has_kernels_) return nullptr;
    return self.api_.answer([&] {
      self.ledger_->announce();
      self.ledger_->save();
    });
  };
}

void Provider::claim(const host::Graph* graph, host::SupportInfo* support) {
  // A model with functions is first offered on trial, with nothing compiled.
  if (!rows_ || (rows_->has_seen_main() && !has_kernels_)) begin_model(graph);

  const auto offered = std::make_shared<OfferedGraph>(api_, graph);
  const bool is_main = api_.get<const host::Node*>(api_.parent_node, graph) == nullptr;
  if (is_main) {
    rows_->number_main(*offered, *ledger_);
  } else {
    rows_->number_subgraph(*offered);
  }

  if (api_.fuses_in_one_graph_only && (!is_main || has_kernels_)) {
    for (plugin::HostNode& node : offered->nodes) {
      node.refusal = "before 1.25, ONNX Runtime lets a plugin into one graph only";
    }
  }

  offers_.clear();
  for (const auto& [nodes, partition] : plugin::claim(*offered, session_, ledger_)) {
    std::vector<const host::Node*> hosts;
    hosts.reserve(nodes.size());
    for (const int node : nodes) hosts.push_back(offered->origin(node).node);
    const host::FusionOptions fusion{.drop_constant_initializers = true};
    api_.check(api_.fuse(support, hosts.data(), hosts.size(), &fusion));
    offers_[least_id(api_, hosts)] = {offered, partition, ledger_, session_};
    if (is_main) rows_->settle(*offered, nodes);
  }
  if (is_main) ledger_->save();
}

void Provider::begin_model(const host::Graph* graph) {
  const auto* given = api_.get<const char*>(api_.model_path, graph);
  const std::string path = given != nullptr ? given : "";
  ledger_ = std::make_shared<plugin::Ledger>(options_, log_, kHost, path);
  rows_.emplace(path);
}

std::unique_ptr<Kernel> Provider::kernel_for(const host::Graph* nodes, const host::Node* fused) {
  auto offer = offers_.extract(least_id(api_, api_.list(api_.node_count, api_.nodes, nodes)));
  require(!offer.empty(), "ONNX Runtime has fused nodes that Ferrule did not claim");
  has_kernels_ = true;
  return std::make_unique<Kernel>(api_, std::move(offer.mapped()), fused);
}

}  // namespace ferrule::provider
