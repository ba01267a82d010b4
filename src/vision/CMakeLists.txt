find_package(PkgConfig REQUIRED)
pkg_check_modules(media REQUIRED IMPORTED_TARGET GLOBAL libexif libjpeg libpng stb tomlplusplus)

ferrule_module(vision
  SOURCES bmp.cc classifier.cc decoder.cc detector.cc draw.cc folder.cc lines.cc framing.cc image.cc jpeg.cc labels.cc
          nms.cc normalization.cc orientation.cc png.cc preprocessor.cc preset.cc
  USES graph
  LINKS PkgConfig::media)

# Unasked, GCC at -O2 vectorizes no loop of unknown length.
set_source_files_properties(preprocessor.cc PROPERTIES COMPILE_OPTIONS -ftree-vectorize)
