find_package(nlohmann_json REQUIRED)

ferrule_module(report
  SOURCES json.cc statistics.cc table.cc text.cc
  USES engine vision
  LINKS nlohmann_json::nlohmann_json)
