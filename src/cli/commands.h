#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "engine/session.h"

namespace ferrule::cli {

enum class ExitCode : uint8_t { kSuccess, kFailure, kUsage };

inline constexpr int kBenchSeconds = 3;
inline constexpr int kProfileSeconds = 1;

/// The command line, as typed. A flag means the same to every command that takes it.
struct Arguments {
  std::string model;
  std::optional<std::string> signature;
  std::vector<std::string> images;
  std::vector<std::string> inputs;  ///< [NAME=]FILE
  std::vector<std::string> shapes;  ///< [NAME=]1x3x320x320
  SessionOptions session;
  std::optional<std::string> preset;
  std::optional<std::string> labels;
  std::optional<float> conf;
  std::optional<float> iou;
  std::optional<int> max_detections;
  std::optional<std::string> data;
  std::optional<std::string> annotations;
  std::optional<std::string> detections;
  std::optional<std::string> draw;
  std::optional<std::string> output;
  std::optional<double> seconds;
  bool overwrite = false;
  bool json = false;
};

// Each prints its report. Their Errors name the file at fault.
ExitCode run(const Arguments& arguments);
ExitCode bench(const Arguments& arguments);
ExitCode profile(const Arguments& arguments);
ExitCode eval(const Arguments& arguments);
ExitCode compile(const Arguments& arguments);
ExitCode info(const Arguments& arguments);

}  // namespace ferrule::cli
