#pragma once

#include <string>
#include <vector>

#include "report/report.h"

namespace ferrule::plugin {

/// Lines for the log. Unless `verbose`, there are none if every layer is on Ferrule's own kernels.
std::vector<std::string> summarize(const PluginReport& report, bool verbose);

}  // namespace ferrule::plugin
