#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/file.h"

struct zip;

namespace ferrule {

/// The files in the zip archive that follows a TFLite model. None, if there is no such archive.
class Attachments {
 public:
  /// `model` must outlive this.
  explicit Attachments(const Blob& model);

  /// Throws if the file is there, but damaged or past the limit on text.
  std::optional<std::string> read(const std::string& name) const;

 private:
  std::unique_ptr<zip, void (*)(zip*)> archive_;
};

}  // namespace ferrule
