ferrule_module(engine SOURCES session.cc USES reference runtime)
