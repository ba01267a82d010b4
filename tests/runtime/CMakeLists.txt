ferrule_test(runtime SOURCES arena_test.cc choices_test.cc cpu_quota_test.cc thread_pool_test.cc USES runtime)
