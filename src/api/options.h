#pragma once

#include "engine/session.h"
#include "ferrule/ferrule.h"

namespace ferrule::api {

/// Reads the options of a caller that was compiled with any version of ferrule.h. Null means the
/// defaults.
SessionOptions read_options(const ferrule_options* options);

}  // namespace ferrule::api
