#include "formats/tflite/model.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "formats/tflite/import.h"

namespace ferrule::tflite {
namespace {

class TfliteModel final : public Model {
 public:
  TfliteModel(Blob file, std::shared_ptr<const ModelInfo> info, SignatureInfo signature)
      : file_(std::move(file)),
        info_(std::move(info)),
        signature_(std::move(signature)),
        graph_(info_->subgraphs[signature_.subgraph]) {
    for (const int32_t index : graph_.inputs) {
      const TensorInfo& tensor = graph_.tensors[index];
      static_assert(kUnbound == -1, "a signature is taken as it is");
      inputs_.push_back({name_of(index), element_of(tensor),
                         tensor.signature.empty() ? tensor.shape : tensor.signature});
    }
  }

  std::string_view format() const override { return "tflite"; }
  const Blob& file() const override { return file_; }
  const std::vector<InputSpec>& inputs() const override { return inputs_; }
  std::map<std::string, std::string> metadata() const override { return info_->metadata; }
  std::vector<Layer> layers() const override { return layers_of(*info_, signature_.subgraph); }
  Entry entry() const override { return import_entry(*info_, file_.data, signature_.subgraph); }

  std::vector<std::string> output_names() const override {
    std::vector<std::string> names;
    for (const int32_t index : graph_.outputs) names.push_back(name_of(index));
    return names;
  }

  std::vector<std::string> signatures() const override {
    std::vector<std::string> names;
    for (const SignatureInfo& signature : info_->signatures) names.push_back(signature.name);
    return names;
  }

  std::shared_ptr<const Model> with_signature(std::string_view name) const override {
    if (info_->signatures.empty()) return Model::with_signature(name);
    const auto found = std::ranges::find(info_->signatures, name, &SignatureInfo::name);
    if (found == info_->signatures.end()) {
      fail(Fault::kArgument, "has no signature '{}'; choose from {}", name,
           fmt::join(signatures(), ", "));
    }
    return std::make_shared<TfliteModel>(file_, info_, *found);
  }

 private:
  const std::string& name_of(int32_t tensor) const {
    const auto found = signature_.names.find(tensor);
    return found != signature_.names.end() ? found->second : graph_.tensors[tensor].name;
  }

  Blob file_;
  std::shared_ptr<const ModelInfo> info_;
  SignatureInfo signature_;
  const SubgraphInfo& graph_;
  std::vector<InputSpec> inputs_;
};

}  // namespace

std::shared_ptr<const Model> read_model(const Blob& file) {
  return std::make_shared<TfliteModel>(file, std::make_shared<ModelInfo>(parse(file.bytes())),
                                       SignatureInfo{});
}

}  // namespace ferrule::tflite
