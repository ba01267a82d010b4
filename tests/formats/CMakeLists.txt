if(FERRULE_TOOLS)
  ferrule_test(formats SOURCES flatbuffer_test.cc onnx_import_test.cc USES formats)
endif()
