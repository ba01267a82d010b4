file(GLOB sources CONFIGURE_DEPENDS *.cc)
ferrule_module(ops
  SOURCES ${sources}
  USES graph)
