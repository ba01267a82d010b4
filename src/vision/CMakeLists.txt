find_package(nlohmann_json REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(media REQUIRED IMPORTED_TARGET GLOBAL
  libexif libjpeg libpng libzip stb tomlplusplus yaml-cpp)

ferrule_module(vision
  SOURCES bmp.cc classifier.cc corner_heads.cc decoder.cc detector.cc draw.cc folder.cc framing.cc
          image.cc jpeg.cc labels.cc lines.cc nms.cc normalization.cc orientation.cc png.cc
          preprocessor.cc preset.cc resizer.cc segmenter.cc
          eval/box_metrics.cc eval/coco_json.cc eval/dataset.cc eval/evaluator.cc
          eval/image_classes.cc eval/layouts.cc eval/mask_metrics.cc eval/numbering.cc
          eval/yolo_labels.cc
          metadata/attachments.cc metadata/embedded_recipe.cc metadata/tflite.cc
          metadata/ultralytics.cc metadata/yaml.cc
  USES formats
  LINKS PkgConfig::media nlohmann_json::nlohmann_json)

# Unasked, GCC at -O2 vectorizes no loop of unknown length.
set_source_files_properties(detector.cc preprocessor.cc resizer.cc
  PROPERTIES COMPILE_OPTIONS -ftree-vectorize)
