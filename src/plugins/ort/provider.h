#pragma once

#include <map>
#include <memory>
#include <optional>

#include "plugins/options.h"
#include "plugins/ort/kernel.h"
#include "plugins/ort/rows.h"

namespace ferrule::provider {

/// The execution provider of one ONNX Runtime session.
class Provider : public host::Ep {
 public:
  Provider(const host::Api& api, plugin::Options options);

 private:
  void claim(const host::Graph* graph, host::SupportInfo* support);
  std::unique_ptr<Kernel> kernel_for(const host::Graph* nodes, const host::Node* fused);
  void begin_model(const host::Graph* graph);

  const host::Api& api_;
  plugin::Options options_;
  SessionOptions session_;
  std::shared_ptr<plugin::Log> log_ = std::make_shared<plugin::Log>();

  std::shared_ptr<plugin::Ledger> ledger_;
  std::optional<Rows> rows_;
  std::map<size_t, Offer> offers_;  ///< Of the latest graph, by the least id of each one's nodes.
  bool has_kernels_ = false;
};

}  // namespace ferrule::provider
