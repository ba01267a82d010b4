if(FERRULE_TOOLS)
  ferrule_test(engine SOURCES session_test.cc USES engine)
endif()
