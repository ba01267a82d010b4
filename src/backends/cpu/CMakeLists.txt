ferrule_module(cpu
  SOURCES cpu_backend.cc isa.cc loop_nest.cc lower.cc native_bytes.cc planner.cc storage.cc
          support.cc view.cc
          steps/axis_step.cc steps/chain_step.cc steps/conv_input.cc steps/conv_step.cc
          steps/copy_step.cc
          steps/epilogue.cc steps/matmul_step.cc steps/resize_step.cc steps/stage_program.cc
          steps/views.cc steps/weights.cc steps/window_step.cc
  USES passes reference runtime)
# Packing is most of the time that a load takes, and GCC vectorizes it only at this level.
set_source_files_properties(steps/weights.cc PROPERTIES COMPILE_OPTIONS -O3)
add_subdirectory(kernels)
