file(GLOB sources CONFIGURE_DEPENDS *.cc)
ferrule_module(passes
  SOURCES ${sources}
  USES ops)
