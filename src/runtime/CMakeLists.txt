find_package(Threads REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS *.cc)
ferrule_module(runtime
  SOURCES ${sources}
  USES graph
  LINKS Threads::Threads)
