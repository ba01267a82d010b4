ferrule_module(engine
  SOURCES executor.cc program.cc session.cc
  USES cpu formats reference runtime)
