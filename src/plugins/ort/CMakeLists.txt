ferrule_plugin(ferrule_ep SOURCES abi.cc factory.cc graph.cc kernel.cc provider.cc reader.cc rows.cc)
