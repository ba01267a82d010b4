find_package(Threads REQUIRED)
ferrule_module(runtime
  SOURCES arena.cc choices.cc cpu_quota.cc cpus.cc peak_rates.cc placement.cc plan.cc thread_pool.cc
          weight_memo.cc
  USES graph
  LINKS Threads::Threads)
