find_package(Threads REQUIRED)
ferrule_module(runtime
  SOURCES arena.cc placement.cc plan.cc thread_pool.cc
  USES graph
  LINKS Threads::Threads)
