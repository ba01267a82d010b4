if(FERRULE_TOOLS)
  ferrule_test(npy SOURCES npy_test.cc USES npy)
endif()
