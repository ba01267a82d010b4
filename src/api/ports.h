#pragma once

#include <vector>

#include "api/pointer_array.h"
#include "engine/session.h"
#include "ferrule/ferrule.h"

namespace ferrule::api {

/// Inputs or outputs as C sees them, with all that they point to.
class Ports : public ferrule_ports {
 public:
  /// Extents may be kUnbound. Of `untyped` ports, only the names are known.
  explicit Ports(std::vector<NamedType> types, bool untyped = false);

 private:
  std::vector<NamedType> types_;
  PointerArray<ferrule_port> ports_;
};

}  // namespace ferrule::api
