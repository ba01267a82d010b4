#pragma once

#include <string_view>

#include "plugins/host_graph.h"

namespace ferrule::plugin {

inline constexpr std::string_view kNoSuchOperator = "Ferrule does not have this operator";
inline constexpr std::string_view kFloat64 = "Ferrule would compute float64 in float32";
inline constexpr std::string_view kControlFlow =
    "the host calls subgraphs, which are claimed apart";

/// Gives a `refusal` to each node that the importer turns down for its types, attributes or shapes.
/// The importer itself is asked, so there is no list of rules to keep in step with it.
void find_refusals(HostGraph& graph);

}  // namespace ferrule::plugin
