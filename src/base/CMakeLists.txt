find_package(Threads REQUIRED)
# Only the header is used, so the host's serves a cross build too.
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED CMAKE_FIND_ROOT_PATH_BOTH)

ferrule_module(base
  SOURCES archive.cc digest.cc file.cc float_mode.cc mapping.cc memory.cc text.cc
  LINKS fmt::fmt Threads::Threads)
target_compile_options(ferrule_base PRIVATE -idirafter${XXHASH_INCLUDE_DIR})

if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  target_sources(ferrule_base PRIVATE digest_avx2.cc)
  set_source_files_properties(digest_avx2.cc
    PROPERTIES COMPILE_OPTIONS -mavx2 SKIP_UNITY_BUILD_INCLUSION ON)
endif()
