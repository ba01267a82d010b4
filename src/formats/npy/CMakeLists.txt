# libzip's own CMake package fails unless its command-line tools are installed too.
find_package(PkgConfig REQUIRED)
pkg_check_modules(libzip REQUIRED IMPORTED_TARGET GLOBAL libzip)

ferrule_module(npy SOURCES npy.cc npz.cc USES graph LINKS PkgConfig::libzip)
