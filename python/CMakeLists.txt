find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)

pybind11_add_module(_native NO_EXTRAS native.cc)
target_link_libraries(_native PRIVATE ferrule_api)
target_link_options(_native PRIVATE LINKER:--exclude-libs=ALL,--as-needed)

install(TARGETS _native ferrule_delegate ferrule_ep LIBRARY DESTINATION ferrule)
install(TARGETS ferrule DESTINATION ${SKBUILD_SCRIPTS_DIR})
