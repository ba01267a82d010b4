#include "formats/onnx/external_data.h"

#include <algorithm>
#include <charconv>
#include <system_error>
#include <utility>

#include "base/error.h"

namespace ferrule::onnx {
namespace {

namespace fs = std::filesystem;

fs::path resolved(const fs::path& path) {
  std::error_code error;
  fs::path result = fs::canonical(path, error);
  if (error) fail(Fault::kFile, "cannot open: {}", error.message());
  return result;
}

bool contains(const fs::path& folder, const fs::path& file) {
  return std::mismatch(folder.begin(), folder.end(), file.begin(), file.end()).first ==
         folder.end();
}

/// The file that `location` names, if the model may read it.
fs::path locate(std::string_view location, const fs::path& model_path) {
  const fs::path relative = fs::path(location).lexically_normal();
  require(!relative.empty() && location.find('\0') == std::string_view::npos, "is not a file name");
  require(relative.is_relative() && *relative.begin() != "..", "is outside the model's folder");
  const fs::path folder = resolved(fs::absolute(model_path).parent_path());
  fs::path file = resolved(folder / relative);
  // Download caches keep a model and its data as links into one other folder.
  require(contains(folder, file) || resolved(model_path).parent_path() == file.parent_path(),
          "is a link that leaves the model's folder");
  return file;
}

size_t number(const TensorProto& tensor, std::string_view key, size_t otherwise) {
  const auto entry = tensor.external.find(key);
  if (entry == tensor.external.end()) return otherwise;
  const std::string_view text = entry->second;
  size_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  require(error == std::errc{} && end == text.end(), "the {} '{}' is not a number", key, text);
  return value;
}

class DataReader {
 public:
  explicit DataReader(const DataOrigin& origin) : origin_(origin) {}

  void visit(GraphProto& graph) {
    for (auto& [name, tensor] : graph.initializers) visit(tensor);
    for (NodeProto& node : graph.nodes) visit(node);
  }

  void visit(NodeProto& node) {
    for (AttributeProto& attribute : node.attributes) {
      if (attribute.tensor) visit(*attribute.tensor);
      for (GraphProto& graph : attribute.graphs) visit(graph);
    }
  }

  DataFiles files;

 private:
  void visit(TensorProto& tensor) {
    if (tensor.external.empty()) return;
    const std::string_view location = tensor.external.at("location");
    with_context(fmt::format("tensor '{}': external data '{}'", tensor.name, location), [&] {
      const std::string_view bytes = read(location).text();
      const size_t offset = number(tensor, "offset", 0);
      require(offset <= bytes.size(), "has {} bytes, but the tensor starts at {}", bytes.size(),
              offset);
      const size_t length = number(tensor, "length", bytes.size() - offset);
      require(length <= bytes.size() - offset, "has {} bytes, but the tensor takes {} from {}",
              bytes.size(), length, offset);
      tensor.bytes = bytes.substr(offset, length);
    });
    tensor.external.clear();
  }

  const Blob& read(std::string_view location) {
    const auto [entry, is_new] = files.contents.try_emplace(std::string(location));
    if (!is_new) return entry->second;
    if (const auto* given = std::get_if<ExternalData>(&origin_)) {
      if (!given->contains(entry->first)) {
        fail(Fault::kArgument, "needs the model to be loaded from its file");
      }
      return entry->second = given->at(entry->first);
    }
    const fs::path path = locate(location, std::get<fs::path>(origin_));
    if (!by_path_.contains(path)) {
      by_path_[path] = map_file(files.paths.emplace_back(path));
      require_not_lfs_pointer(by_path_[path].text());
    }
    return entry->second = by_path_[path];
  }

  const DataOrigin& origin_;
  std::map<fs::path, Blob> by_path_;
};

}  // namespace

DataFiles read_external_data(ModelProto& model, const DataOrigin& origin) {
  DataReader reader(origin);
  reader.visit(model.graph);
  for (FunctionProto& function : model.functions) {
    reader.visit(function.prototype);
    for (NodeProto& node : function.nodes) reader.visit(node);
  }
  return std::move(reader.files);
}

}  // namespace ferrule::onnx
