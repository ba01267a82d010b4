ferrule_test(graph SOURCES builder_test.cc numbers_test.cc tensor_test.cc USES testing)
