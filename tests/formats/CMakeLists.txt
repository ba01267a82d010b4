if(FERRULE_TOOLS)
  ferrule_test(formats SOURCES flatbuffer_test.cc onnx_import_test.cc USES formats)

  add_executable(operator_page operator_page.cc)
  target_link_libraries(operator_page PRIVATE ferrule_formats)
  add_test(NAME make_docs_is_current
           COMMAND sh -c "\"$0\" | diff \"$1\" -" $<TARGET_FILE:operator_page>
                   ${PROJECT_SOURCE_DIR}/docs/operators.md)
endif()
