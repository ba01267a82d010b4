if(NOT FERRULE_TOOLS)
  return()
endif()

# Compiled with the tests, so that it keeps compiling and is linted; linked only for `make fuzz`.
add_library(fuzzing OBJECT model_fuzzer.cc mutator.cc onnx_tree.cc tflite_tree.cc)
target_include_directories(fuzzing PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(fuzzing PUBLIC ferrule_engine)

if(FERRULE_FUZZ)
  # The mutator's own branches are no coverage.
  target_compile_options(fuzzing PRIVATE -fno-sanitize=fuzzer-no-link)
  add_executable(model_fuzzer)
  # Under the sanitizers of Clang, Highway checks its arguments, and needs its library to say so.
  find_package(hwy CONFIG REQUIRED)
  target_link_libraries(model_fuzzer PRIVATE fuzzing hwy::hwy)
  target_link_options(model_fuzzer PRIVATE -fsanitize=fuzzer
                      LINKER:--wrap=posix_memalign,--wrap=_Znwm)
endif()
