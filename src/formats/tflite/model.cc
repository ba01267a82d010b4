#include "formats/tflite/model.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "formats/tflite/import.h"

namespace ferrule::tflite {
namespace {

/// What the signatures of one model share.
struct Contents {
  Blob file;
  ExternalData data;
  bool any_shapes = false;
  ModelInfo info = parse(file.bytes(), data);
};

class TfliteModel final : public Model {
 public:
  TfliteModel(std::shared_ptr<const Contents> contents, SignatureInfo signature)
      : contents_(std::move(contents)),
        signature_(std::move(signature)),
        graph_(info_.subgraphs[signature_.subgraph]) {
    for (auto index = graph_.inputs.begin();
         std::string & name : names_of(graph_.inputs, signature_.inputs)) {
      const TensorInfo& tensor = graph_.tensors[*index++];
      static_assert(kUnbound == -1, "a signature is taken as it is");
      const Shape& shape = tensor.signature.empty() ? tensor.shape : tensor.signature;
      inputs_.push_back({.name = std::move(name),
                         .element = element_of(tensor),
                         .shape = shape,
                         .any_rank = contents_->any_shapes,
                         .any_batch = shape.size() > 1 && shape[0] == 1});
    }
  }

  std::string_view format() const override { return "tflite"; }
  const Blob& file() const override { return contents_->file; }
  ExternalData external_data() const override { return contents_->data; }
  const std::vector<InputSpec>& inputs() const override { return inputs_; }
  std::map<std::string, std::string> metadata() const override { return info_.metadata; }
  std::vector<Layer> layers() const override { return layers_of(info_, signature_.subgraph); }
  Entry entry() const override { return import_entry(info_, contents_, signature_.subgraph); }

  std::vector<std::string> output_names() const override {
    return names_of(graph_.outputs, signature_.outputs);
  }

  std::vector<std::string> signatures() const override {
    std::vector<std::string> names;
    names.reserve(info_.signatures.size());
    for (const SignatureInfo& signature : info_.signatures) names.push_back(signature.name);
    return names;
  }

  std::string signature() const override { return signature_.name; }

  std::shared_ptr<const Model> with_signature(std::string_view name) const override {
    if (info_.signatures.empty()) return Model::with_signature(name);
    const auto found = std::ranges::find(info_.signatures, name, &SignatureInfo::name);
    if (found == info_.signatures.end()) {
      fail(Fault::kArgument, "has no signature '{}'; choose from {}", name,
           fmt::join(signatures(), ", "));
    }
    return std::make_shared<TfliteModel>(contents_, *found);
  }

 private:
  /// A tensor that is listed twice takes its names in turn.
  std::vector<std::string> names_of(const std::vector<int32_t>& tensors,
                                    SignatureInfo::Names given) const {
    std::vector<std::string> names;
    for (const int32_t tensor : tensors) {
      const auto found = given.lower_bound(tensor);
      const bool named = found != given.end() && found->first == tensor;
      names.push_back(named ? given.extract(found).mapped() : graph_.tensors[tensor].name);
    }
    return names;
  }

  std::shared_ptr<const Contents> contents_;
  const ModelInfo& info_ = contents_->info;
  SignatureInfo signature_;
  const SubgraphInfo& graph_;
  std::vector<InputSpec> inputs_;
};

}  // namespace

std::shared_ptr<const Model> read_model(const Blob& file) {
  return std::make_shared<TfliteModel>(std::make_shared<Contents>(file), SignatureInfo{});
}

std::shared_ptr<const Model> read_part(const Blob& file, const ExternalData& data) {
  return std::make_shared<TfliteModel>(std::make_shared<Contents>(file, data, true),
                                       SignatureInfo{});
}

}  // namespace ferrule::tflite
