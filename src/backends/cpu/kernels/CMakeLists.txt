find_path(HIGHWAY_INCLUDE_DIR hwy/highway.h REQUIRED)

# Compiles `source` as the object library kernels_<isa>, with the flags that follow.
function(ferrule_kernel_object isa source)
  add_library(kernels_${isa} OBJECT ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/${source})
  target_include_directories(kernels_${isa} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_include_directories(kernels_${isa} SYSTEM PRIVATE ${HIGHWAY_INCLUDE_DIR})
  target_compile_definitions(kernels_${isa} PRIVATE FERRULE_ISA=${isa} HWY_DISABLE_PCLMUL_AES)
  # Optimized in every build, so that no shared inline function is left for the linker to pick.
  target_compile_options(kernels_${isa} PRIVATE -O2 ${ARGN})
  # Otherwise a short loop's speed depends on where each program's linker happens to put it.
  target_compile_options(kernels_${isa} PRIVATE -falign-functions=64 -falign-loops=32)
endfunction()

# Adds an instruction set to the backend. isa.cc must check the CPU for all of its flags.
# Highway's own dispatch is not used, since it cannot tell the commonest Arm boards apart.
function(ferrule_kernels isa source)
  ferrule_kernel_object(${isa} ${source} ${ARGN})
  target_sources(ferrule_cpu PRIVATE $<TARGET_OBJECTS:kernels_${isa}>)
  set_property(GLOBAL APPEND PROPERTY FERRULE_ISAS ${isa})
endfunction()

# Highway shuns its emulated vectors under GCC 12.2, whose alias analysis miscompiles them.
# With sanitizers they take minutes to compile, and the same kernels are checked in the other sets.
ferrule_kernels(portable table.cc -DHWY_COMPILE_ONLY_EMU128 -DHWY_BROKEN_EMU128=0
                -fno-strict-aliasing -fno-sanitize=all)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2 -DHWY_COMPILE_ONLY_STATIC -mavx2 -mfma -mf16c -mbmi -mbmi2 -mprfchw)
  ferrule_kernels(avx2 table.cc ${avx2})
  if(FERRULE_BEYOND_AVX2)
    set(avx512 ${avx2} -mavx512f -mavx512vl -mavx512bw -mavx512dq)
    ferrule_kernels(avx_vnni variant.cc ${avx2} -mavxvnni)
    ferrule_kernels(avx512 table.cc ${avx512})
    ferrule_kernels(avx512_vnni variant.cc ${avx512} -mavx512vnni)
    ferrule_kernels(avx512_vbmi variant.cc ${avx512} -mavx512vnni -mavx512vbmi)
    set_property(SOURCE ../isa.cc TARGET_DIRECTORY ferrule_cpu
                 PROPERTY COMPILE_DEFINITIONS FERRULE_BEYOND_AVX2)
    if(FERRULE_TESTS)
      ferrule_kernel_object(emulated_vnni variant.cc ${avx2} -DFERRULE_EMULATED_VNNI)
    endif()
  endif()
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  # Scheduled for the in-order core of each generation, since the others reorder for themselves.
  set(neon -DHWY_COMPILE_ONLY_STATIC -mtune=cortex-a53)
  set(later -DHWY_COMPILE_ONLY_STATIC -mtune=cortex-a55)
  ferrule_kernels(neon table.cc ${neon} -march=armv8-a)
  ferrule_kernels(neon_dot table.cc ${later} -march=armv8.2-a+dotprod)
  ferrule_kernels(neon_i8mm variant.cc ${later} -march=armv8.2-a+dotprod+i8mm)
  ferrule_kernels(neon_fp16 neon_fp16.cc ${later} -march=armv8.2-a+fp16)
endif()
