#include "formats/model.h"

#include <fmt/format.h>

#include <algorithm>
#include <string_view>

#include "base/error.h"
#include "base/file.h"
#include "formats/onnx/model.h"
#include "formats/tflite/model.h"

namespace ferrule {

std::string declared_to_string(const Shape& shape) {
  std::vector<std::string> extents;
  for (const int64_t n : shape) extents.push_back(n == kUnbound ? "?" : std::to_string(n));
  return shape.empty() ? to_string(shape) : fmt::format("{}", fmt::join(extents, "x"));
}

void require_nesting(int depth) {
  require(depth <= kMaxNesting, "subgraphs or functions are nested more than {} deep", kMaxNesting);
}

std::shared_ptr<const Model> Model::with_signature(std::string_view name) const {
  fail("has no signature '{}'", name);
}

void require_fit(const InputSpec& spec, const Shape& shape) {
  const auto fits = [](int64_t declared, int64_t given) {
    return declared == kUnbound ? given > 0 : given == declared;
  };
  require(std::ranges::equal(spec.shape, shape, fits),
          "input '{}': has the shape {}, but the model takes {}", spec.name, to_string(shape),
          declared_to_string(spec.shape));
}

std::shared_ptr<const Model> load_model(const std::filesystem::path& path) {
  return load_model(read_file(path), std::filesystem::absolute(path).parent_path());
}

std::shared_ptr<const Model> load_model(const Blob& file,
                                        const std::optional<std::filesystem::path>& /*folder*/) {
  const std::string_view text = file.text();
  require(!text.empty(), "is empty");
  if (text.size() >= 8 && text.substr(4, 4) == "TFL3") return tflite::read_model(file);
  // ONNX has no signature, but every writer starts with the tag of the field `ir_version`.
  if (text.front() == '\x08') return onnx::read_model(file);

  // What a failed download leaves in a model's place.
  require(!text.starts_with("version https://git-lfs"),
          "is a Git LFS pointer, not a model: fetch the model with `git lfs pull`");
  const size_t start = text.find_first_not_of(" \t\r\n");
  require(start == std::string_view::npos || text[start] != '<',
          "is a web page, not a model: download the raw file");
  fail("is not an ONNX or TFLite model");
}

}  // namespace ferrule
