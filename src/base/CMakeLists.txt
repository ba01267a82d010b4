ferrule_module(base SOURCES file.cc memory.cc text.cc LINKS fmt::fmt)
