#include "engine/bundle.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "engine/build_identity.h"
#include "engine/graph_archive.h"

namespace ferrule {
namespace {

constexpr std::string_view kBundleMagic =
    "\x89"
    "FERRULE";

}  // namespace

/// The model's own routine, which is imported when it is first specialized.
class Bundle::SourceRoutine final : public Routine {
 public:
  explicit SourceRoutine(const Bundle& bundle) : bundle_(bundle) {}

  Segment specialize(Types types, Tensors values) const override {
    return bundle_.source_entry().routine->specialize(types, values);
  }

 private:
  const Bundle& bundle_;
};

Bundle::Summary Bundle::Summary::of(const Model& model) {
  return {std::string(model.format()),
          model.inputs(),
          model.output_names(),
          model.layers(),
          model.metadata(),
          model.signatures()};
}

void Bundle::Summary::members(Archive& archive) {
  archive(format, output_names, metadata, signatures);
  inputs.resize(archive.transfer_count(inputs.size()));
  for (InputSpec& input : inputs) {
    archive(input.name, input.shape, input.any_rank, input.any_batch);
    transfer(archive, input.element);
  }
  layers.resize(archive.transfer_count(layers.size()));
  for (LayerId index = 0; Layer & layer : layers) {
    archive(layer.name, layer.op);
    layer.index = index++;
  }
}

bool Bundle::is_bundle(std::string_view file) { return file.starts_with(kBundleMagic); }

void Bundle::write(const std::filesystem::path& path, const Model& model, std::vector<Shape> shapes,
                   const StoredPlan& plan, Metadata metadata) {
  const auto* earlier = dynamic_cast<const Bundle*>(&model);
  if (earlier != nullptr) metadata.merge(Metadata(earlier->manifest_.metadata));
  const Model& original = earlier != nullptr ? earlier->source() : model;
  const bool stateful = !original.entry().initial_state.empty();
  const Manifest manifest{original.file(),
                          original.external_data(),
                          original.signature(),
                          std::move(shapes),
                          plan.options,
                          std::move(metadata),
                          std::string(build_identity()),
                          Archive::write(Summary::of(original), stateful, plan)};
  Container::write(path, kBundleMagic, Archive::write(manifest));
}

Bundle::Bundle(Blob file, std::optional<std::string_view> signature)
    : container_(std::move(file), kBundleMagic) {
  with_context("is damaged", [&] {
    Archive::read(container_.record(), manifest_);
    require(manifest_.options.max_workspace >= 0, "its workspace is negative");
  });
  if (signature && *signature != manifest_.signature) {
    manifest_.signature = *signature;
    manifest_.shapes.clear();
    why_no_plan_ = "it was compiled for another signature";
  } else if (manifest_.build != build_identity()) {
    why_no_plan_ = "it was compiled by another build of Ferrule";
  } else {
    read_compiled();
  }
  if (!plan_) summary_ = Summary::of(source());

  inputs_ = summary_.inputs;
  for (size_t i = 0; i < std::min(inputs_.size(), manifest_.shapes.size()); ++i) {
    inputs_[i].usual_shape = manifest_.shapes[i];
  }
}

void Bundle::read_compiled() {
  try {
    container_.verify(manifest_.compiled);
    Archive::read(manifest_.compiled, summary_, stateful_, plan_.emplace());
    for (const InputSpec& input : summary_.inputs) {
      Shape bound = input.shape;
      std::ranges::replace(bound, kUnbound, 1);
      validate({input.element, bound});
    }
  } catch (const Error&) {
    plan_.reset();
    why_no_plan_ = "its plan is damaged";
  }
}

Bundle::Metadata Bundle::metadata() const {
  Metadata all = manifest_.metadata;
  all.insert(summary_.metadata.begin(), summary_.metadata.end());
  return all;
}

const Blob& Bundle::file() const {
  const std::scoped_lock lock(mutex_);
  if (!model_verified_) container_.verify(manifest_.model);
  model_verified_ = true;
  return manifest_.model;
}

ExternalData Bundle::external_data() const {
  for (const auto& [location, data] : manifest_.external_data) container_.verify(data);
  return manifest_.external_data;
}

std::shared_ptr<const Model> Bundle::with_signature(std::string_view name) const {
  if (std::ranges::count(summary_.signatures, name) == 0) return source().with_signature(name);
  return std::make_shared<Bundle>(container_.file(), name);
}

Entry Bundle::entry() const {
  if (!plan_ || stateful_) return source_entry();
  return {std::make_shared<SourceRoutine>(*this)};
}

const Model& Bundle::source() const {
  const std::scoped_lock lock(mutex_);
  if (source_) return *source_;
  std::shared_ptr<const Model> model = load_model(file(), external_data());
  if (!manifest_.signature.empty()) model = model->with_signature(manifest_.signature);
  require(!plan_ || Archive::write(Summary::of(*model)).fields.text() ==
                        Archive::write(summary_).fields.text(),
          "is damaged: its plan is for another model");
  return *(source_ = std::move(model));
}

const Entry& Bundle::source_entry() const {
  const std::scoped_lock lock(mutex_);
  if (source_entry_) return *source_entry_;
  Entry entry = source().entry();
  require(!plan_ || stateful_ || entry.initial_state.empty(),
          "is damaged: its plan is for another model");
  return source_entry_.emplace(std::move(entry));
}

std::shared_ptr<const Model> open_model(const std::filesystem::path& path) {
  const bool may_be_large = path.extension() == ".ferrule";
  const Blob file = map_file(path, may_be_large ? Container::kMaxBytes : kMaxFileBytes);
  return Bundle::is_bundle(file.text()) ? open_model(file) : load_model(file, path);
}

std::shared_ptr<const Model> open_model(const Blob& file) {
  return Bundle::is_bundle(file.text()) ? std::make_shared<Bundle>(file) : load_model(file);
}

}  // namespace ferrule
