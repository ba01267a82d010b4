# The command, the libraries and their headers, with what pkg-config and find_package(Ferrule) read.
include(GNUInstallDirs)

install(TARGETS ferrule)
install(TARGETS ferrule_shared ferrule_delegate EXPORT FerruleConfig FILE_SET HEADERS)
install(TARGETS ferrule_ep)
install(EXPORT FerruleConfig NAMESPACE Ferrule:: DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/Ferrule)

file(RELATIVE_PATH headers ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/ferrule.pc.in ferrule.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/ferrule.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
