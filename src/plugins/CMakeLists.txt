ferrule_module(plugins
  SOURCES claim.cc host_graph.cc ledger.cc options.cc partition.cc refusals.cc summary.cc
  USES api)

add_subdirectory(ort)
add_subdirectory(tflite)
