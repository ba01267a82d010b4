if(FERRULE_TOOLS)
  ferrule_test(vision
    SOURCES decoder_test.cc image_test.cc preprocessor_test.cc preset_test.cc
    USES vision)
endif()
