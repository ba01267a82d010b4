ferrule_module(engine SOURCES session.cc USES cpu formats reference runtime)
