#include "cli/files.h"

#include "base/file.h"

namespace ferrule::cli {

Image read_image(const std::string& path) {
  return blaming(path, [&] { return decode_image(read_file(path).bytes()); });
}

}  // namespace ferrule::cli
