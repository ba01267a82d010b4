ferrule_module(base SOURCES archive.cc file.cc float_mode.cc memory.cc text.cc LINKS fmt::fmt)
