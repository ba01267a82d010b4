ferrule_module(base SOURCES file.cc float_mode.cc memory.cc text.cc LINKS fmt::fmt)
