#include "api/ports.h"

#include <algorithm>
#include <utility>

#include "api/tensors.h"
#include "base/error.h"

namespace ferrule::api {

Ports::Ports(std::vector<NamedType> types, bool untyped)
    : ferrule_ports{}, types_(std::move(types)) {
  for (const NamedType& named : types_) {
    if (untyped) {
      ports_.add({.name = named.name.c_str(), .rank = FERRULE_UNKNOWN, .bytes = FERRULE_UNKNOWN});
      continue;
    }
    const TensorType& type = named.type;
    require(type.rank() <= kMaxRank, "'{}' has {} axes, over the limit of {}", named.name,
            type.rank(), kMaxRank);
    const bool known = std::ranges::count(type.shape, kUnbound) == 0;
    ferrule_port port{.name = named.name.c_str(),
                      .bytes = known ? type.bytes() : FERRULE_UNKNOWN,
                      .scale_count = type.quant().scales.size(),
                      .scales = type.quant().scales.data(),
                      .zero_points = type.quant().zero_points.data(),
                      .scale_axis = type.quant().axis};
    describe(type, port);
    ports_.add(port);
  }
  count = ports_.size();
  items = ports_.data();
}

}  // namespace ferrule::api

void ferrule_ports_free(const ferrule_ports* ports) {
  delete static_cast<const ferrule::api::Ports*>(ports);
}
