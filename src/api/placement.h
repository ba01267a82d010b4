#pragma once

#include <mutex>
#include <string>

#include "api/pointer_array.h"
#include "ferrule/ferrule.h"
#include "report/report.h"

namespace ferrule::api {

/// A profile as C sees it, with all that it points to.
class PlacementView : public ferrule_placement {
 public:
  explicit PlacementView(ProfileReport report);

  const char* json() const;

 private:
  ProfileReport report_;
  mutable std::mutex mutex_;
  mutable std::string json_;  ///< Written when it is first asked for.
  PointerArray<ferrule_layer> layers_;
};

}  // namespace ferrule::api
