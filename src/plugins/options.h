#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "engine/session.h"

namespace ferrule::plugin {

/// Options by name, as both hosts pass them.
using Settings = std::map<std::string, std::string>;

struct Options {
  /// For the sessions of one model, on a new pool. `usual_threads` stands in for threads that were
  /// not given.
  SessionOptions on_new_pool(int usual_threads = 0) const;

  SessionOptions session;
  std::vector<int> cpus;
  bool verbose = false;
  std::filesystem::path report;  ///< Empty for none.
};

/// Throws for an unknown name or a wrong value, so that neither waits to be found by a run.
Options parse_options(const Settings& settings);

}  // namespace ferrule::plugin
