# A project of its own, for an installed Ferrule.
cmake_minimum_required(VERSION 3.25)
project(Run LANGUAGES CXX)

find_package(Ferrule REQUIRED)
add_executable(run run.cc)
target_compile_features(run PRIVATE cxx_std_20)
target_link_libraries(run PRIVATE Ferrule::ferrule)
