add_executable(time_calls time_calls.cc)
target_link_libraries(time_calls PRIVATE ferrule_shared)
