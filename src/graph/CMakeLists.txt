ferrule_module(graph SOURCES element.cc graph.cc shape.cc tensor.cc USES base)
# GCC vectorizes the conversions of weights only at this level.
set_source_files_properties(tensor.cc PROPERTIES COMPILE_OPTIONS -O3)
