#pragma once

#include "backends/cpu/kernels.h"
#include "backends/cpu/view.h"

namespace ferrule::cpu {

/// A run of pixels in a few planes of one image.
struct Tile {
  int64_t image = 0;
  int64_t plane = 0;
  int64_t planes = 0;
  int64_t pixel = 0;
  int64_t pixels = 0;
};

/// Finds a tile in an image whose planes either have adjoining pixels, or repeat one.
inline Operand locate(const View& image, const Tile& tile, const Workspace& workspace) {
  const int64_t step = image.strides[image.shape[2] > 1 ? 2 : 1];
  const int64_t offset =
      tile.image * image.strides[0] + tile.plane * image.strides[3] + tile.pixel * step;
  return {{image.data(workspace) + offset, image.strides[3]}, step == 0 ? kWord : 0};
}

}  // namespace ferrule::cpu
