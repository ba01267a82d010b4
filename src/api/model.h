#pragma once

#include <memory>
#include <string>
#include <vector>

#include "api/ports.h"
#include "engine/program.h"

struct ferrule_model {
  ferrule_model(const std::shared_ptr<const ferrule::Model>& model, std::string source);

  std::string name;  ///< What errors and reports call it.
  std::shared_ptr<const ferrule::Model> file;
  std::shared_ptr<ferrule::Program> program;  ///< Null if only other signatures can run.

  ferrule_model_info info;
  std::string format;
  ferrule::api::Ports inputs;
  std::vector<std::string> outputs;
  std::vector<std::string> signatures;
  std::vector<const char*> output_pointers;
  std::vector<const char*> signature_pointers;
};
