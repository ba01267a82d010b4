#include "api/placement.h"

#include <utility>

#include "api/call.h"

namespace ferrule::api {

PlacementView::PlacementView(ProfileReport report)
    : ferrule_placement{}, report_(std::move(report)) {
  for (const LayerPlacement& row : report_.placement.layers) {
    // The names of enumerators are literals, and so terminated.
    layers_.add({.name = row.layer.name.c_str(),
                 .op = row.layer.op.c_str(),
                 .backend = row.backend.c_str(),
                 .device = name_of(row.device).data(),
                 .state = name_of(row.state).data(),
                 .evidence = name_of(row.evidence).data(),
                 .kernel = row.kernel.c_str(),
                 .reason = row.reason.c_str(),
                 .fused_into = row.fused_into.value_or(-1),
                 .macs = row.layer.macs,
                 .ms = row.ms});
  }
  verdict = report_.conditions.verdict.c_str();
  backend = report_.conditions.backend.c_str();
  isa = report_.conditions.isa.c_str();
  threads = report_.conditions.threads;
  layer_count = layers_.size();
  layers = layers_.data();
  fast_math = report_.conditions.fast_math ? 1 : 0;
  plan_source = report_.conditions.plan_source.c_str();
  fp16 = report_.conditions.fp16.c_str();
}

const char* PlacementView::json() const {
  const std::scoped_lock lock(mutex_);
  if (json_.empty()) json_ = to_json(report_);
  return json_.c_str();
}

}  // namespace ferrule::api

ferrule_status ferrule_placement_json(const ferrule_placement* placement, const char** json) {
  using namespace ferrule::api;
  return create(json, [&] {
    return static_cast<const PlacementView*>(non_null(placement, "placement"))->json();
  });
}

void ferrule_placement_free(const ferrule_placement* placement) {
  delete static_cast<const ferrule::api::PlacementView*>(placement);
}
