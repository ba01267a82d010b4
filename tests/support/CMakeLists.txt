add_library(ferrule_testing STATIC model.cc)
target_include_directories(ferrule_testing PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(ferrule_testing PUBLIC ferrule_reference GTest::gmock)
