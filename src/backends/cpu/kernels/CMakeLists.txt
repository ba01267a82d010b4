find_path(HIGHWAY_INCLUDE_DIR hwy/highway.h REQUIRED)

# Compiles the kernels for one instruction set. isa.cc must check the CPU for all of these flags.
# Highway's own dispatch is not used, since it cannot tell the commonest Arm boards apart.
function(ferrule_kernels isa)
  add_library(kernels_${isa} OBJECT table.cc)
  target_include_directories(kernels_${isa} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_include_directories(kernels_${isa} SYSTEM PRIVATE ${HIGHWAY_INCLUDE_DIR})
  target_compile_definitions(kernels_${isa} PRIVATE FERRULE_ISA=${isa} HWY_DISABLE_PCLMUL_AES)
  # Optimized in every build, so that no shared inline function is left for the linker to pick.
  target_compile_options(kernels_${isa} PRIVATE -O2 ${ARGN})
  # Otherwise a short loop's speed depends on where each program's linker happens to put it.
  target_compile_options(kernels_${isa} PRIVATE -falign-functions=64 -falign-loops=32)
  target_sources(ferrule_cpu PRIVATE $<TARGET_OBJECTS:kernels_${isa}>)
  set_property(GLOBAL APPEND PROPERTY FERRULE_ISAS ${isa})
endfunction()

# Highway shuns its emulated vectors under GCC 12.2, whose alias analysis miscompiles them.
# With sanitizers they take minutes to compile, and the same kernels are checked in the other sets.
ferrule_kernels(portable -DHWY_COMPILE_ONLY_EMU128 -DHWY_BROKEN_EMU128=0 -fno-strict-aliasing
                -fno-sanitize=all)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2 -DHWY_COMPILE_ONLY_STATIC -mavx2 -mfma -mf16c -mbmi -mbmi2)
  ferrule_kernels(avx2 ${avx2})
  ferrule_kernels(avx512 ${avx2} -mavx512f -mavx512vl -mavx512bw -mavx512dq -mavx512vnni
                  -mavx512vbmi)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  # GCC's early scheduler hoists every load of a GEMM tile, and then spills its sums.
  set(neon -DHWY_COMPILE_ONLY_STATIC $<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns>)
  ferrule_kernels(neon ${neon} -march=armv8-a)
  ferrule_kernels(neon_dot ${neon} -march=armv8.2-a+dotprod)
endif()
