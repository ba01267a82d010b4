add_library(ferrule_random_graph STATIC random_graph.cc)
target_link_libraries(ferrule_random_graph PUBLIC ferrule_cpu ferrule_testing)

ferrule_test(backends
  SOURCES depth_first_test.cc fp16_test.cc indexing_test.cc integers_test.cc isa_test.cc
          operators_test.cc planning_test.cc random_graph_test.cc transformer_test.cc view_test.cc
          winograd_test.cc
  USES cpu random_graph)
if(TARGET kernels_emulated_vnni)
  target_link_libraries(backends_test PRIVATE kernels_emulated_vnni)
  set_property(SOURCE isa_test.cc PROPERTY COMPILE_DEFINITIONS FERRULE_BEYOND_AVX2)
endif()

get_property(isas GLOBAL PROPERTY FERRULE_ISAS)
list(REMOVE_ITEM isas portable)
foreach(isa IN LISTS isas)
  add_test(NAME kernels_${isa}_share_no_code
    COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DISA=${isa} -DOBJECT=$<TARGET_OBJECTS:kernels_${isa}>
            -P ${CMAKE_CURRENT_SOURCE_DIR}/shared_code.cmake)
endforeach()
