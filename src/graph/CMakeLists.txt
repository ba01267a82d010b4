ferrule_module(graph SOURCES element.cc graph.cc shape.cc tensor.cc USES base)
