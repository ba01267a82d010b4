find_package(nlohmann_json REQUIRED)

# Apart from the rest, since the C API has JSON reports and links no image libraries.
ferrule_module(json
  SOURCES json.cc statistics.cc
  USES engine
  LINKS nlohmann_json::nlohmann_json)

ferrule_module(report SOURCES table.cc text.cc USES json vision)
