file(GLOB sources CONFIGURE_DEPENDS *.cc lowering/*.cc steps/*.cc)
ferrule_module(cpu
  SOURCES ${sources}
  USES passes reference runtime)
# GCC vectorizes these plain loops only at this level. Packing is most of the time that a load takes.
set_source_files_properties(steps/integer_stages.cc steps/weights.cc PROPERTIES COMPILE_OPTIONS -O3)
add_subdirectory(kernels)
