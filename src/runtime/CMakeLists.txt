find_library(PTHREADPOOL_LIBRARY pthreadpool REQUIRED)
ferrule_module(runtime
  SOURCES arena.cc placement.cc plan.cc thread_pool.cc
  USES graph
  LINKS ${PTHREADPOOL_LIBRARY})
