find_package(CLI11 REQUIRED)

add_executable(ferrule
  bench.cc compile.cc console.cc destinations.cc eval.cc files.cc info.cc inputs.cc main.cc profile.cc
  progress.cc recipe.cc run.cc workload.cc)
target_compile_definitions(ferrule PRIVATE FERRULE_VERSION="${PROJECT_VERSION}")
target_link_libraries(ferrule PRIVATE ferrule_npy ferrule_report CLI11::CLI11)
