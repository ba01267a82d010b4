if(FERRULE_TOOLS)
  ferrule_test(engine
    SOURCES bundle_test.cc mapping_test.cc session_test.cc tuner_test.cc
    USES engine random_graph)
endif()
