ferrule_module(cpu
  SOURCES cpu_backend.cc depth_first.cc isa.cc loop_nest.cc lower.cc native_bytes.cc planner.cc storage.cc
          support.cc view.cc
          lowering/conversions.cc lowering/images.cc lowering/products.cc
          steps/attention_step.cc steps/axis_step.cc steps/chain_step.cc steps/conv_input.cc
          steps/conv_step.cc steps/conv_tiling.cc steps/copy_step.cc steps/digits.cc
          steps/depth_first_step.cc steps/depthwise_weights.cc
          steps/epilogue.cc steps/gather_step.cc steps/integer_stages.cc steps/matmul_step.cc
          steps/matrices.cc steps/packed_filter.cc steps/resize_step.cc steps/scatter_step.cc
          steps/stage_program.cc steps/top_k_step.cc steps/views.cc steps/weights.cc
          steps/wide_conv_step.cc steps/window_step.cc steps/winograd_step.cc
          steps/word_matching.cc steps/winograd_tiling.cc steps/winograd_weights.cc
  USES passes reference runtime)
# GCC vectorizes these plain loops only at this level. Packing is most of the time that a load takes.
set_source_files_properties(steps/integer_stages.cc steps/weights.cc steps/winograd_weights.cc
                            steps/word_matching.cc PROPERTIES COMPILE_OPTIONS -O3)
add_subdirectory(kernels)
