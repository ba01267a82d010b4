#include "engine/program.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "base/error.h"
#include "base/mapping.h"
#include "engine/bundle.h"
#include "engine/plan_cache.h"
#include "engine/segment_compiler.h"

namespace ferrule {

Program::Program(std::shared_ptr<const Model> model)
    : model_(std::move(model)),
      bundle_(dynamic_cast<const Bundle*>(model_.get())),
      files_(model_->blobs()),
      entry_(model_->entry()) {
  std::erase_if(files_, std::not_fn(is_mapped));
}

std::shared_ptr<const CompiledSegment> Program::segment(
    const std::shared_ptr<const Routine>& routine, Types types, Tensors values,
    const Backend& backend, const Target& target, ThreadPool& pool) {
  // Held while compiling, so that sessions that start together end up with the same weights.
  const std::scoped_lock lock(mutex_);
  for (auto [entry, end] = segments_.equal_range(routine.get()); entry != end; ++entry) {
    auto known = entry->second.lock();
    if (known && known->target == target && known->takes(types, values)) return known;
  }
  if (segments_.size() >= next_sweep_) {
    const auto expired = [](const auto& entry) { return entry.second.expired(); };
    std::erase_if(segments_, expired);
    for (const auto& [device, weights] : weights_) std::erase_if(weights->in_use, expired);
    next_sweep_ = 2 * segments_.size();
  }

  require_files();
  SegmentCompiler compiler(routine, types, values, backend, target, pool, weights_for(target));
  const bool is_entry = routine == entry_.routine;
  auto compiled = std::make_shared<const CompiledSegment>(is_entry ? compile_entry(compiler, target)
                                                                   : compiler.from_model(0));
  if (is_entry && compiled->origin.source != "bundle")
    std::ranges::for_each(files_, drop_mapped_pages);
  segments_.emplace(routine.get(), compiled);
  if (is_entry) latest_entry_ = compiled;
  return compiled;
}

StoredPlan Program::plan_to_store(Types types, const Backend& backend, const Target& target,
                                  ThreadPool& pool) {
  const std::scoped_lock lock(mutex_);
  StoredPlan stored;
  SegmentCompiler(entry_.routine, types, {}, backend, target, pool, weights_for(target))
      .from_model(target.tuning, &stored);
  require_files();
  return stored;
}

void Program::require_files(const CompiledSegment* segment) const {
  if (std::ranges::any_of(files_, is_lost) ||
      (segment != nullptr && is_lost(segment->cache_entry))) {
    fail(Fault::kFile, "a file in use changed before it could be copied: load the model again");
  }
}

std::shared_ptr<WeightStore> Program::weights_for(const Target& target) {
  const std::tuple device(target.backend, target.device_detail, target.lock_memory);
  return weights_.try_emplace(device, std::make_shared<WeightStore>(WeightStore{.sources = files_}))
      .first->second;
}

CompiledSegment Program::compile_entry(SegmentCompiler& compiler, const Target& target) {
  std::string objection = bundle_ != nullptr ? bundle_->why_no_plan() : "";
  if (const StoredPlan* stored = bundle_ != nullptr ? bundle_->plan() : nullptr) {
    compiler.draw_on(*stored);
    try {
      if (const auto mismatch = compiler.mismatch(*stored)) throw Error(*mismatch);
      CompiledSegment segment = compile_stored(compiler, *stored);
      segment.origin.source = "bundle";
      return segment;
    } catch (const Error& error) {
      objection = error.what();
    }
  }
  CompiledSegment segment = target.cache_dir.empty() ? compiler.from_model(target.tuning)
                                                     : compile_through_cache(compiler, target);
  if (!objection.empty() && segment.origin.source == "model" && segment.origin.note.empty()) {
    segment.origin.note = "the bundle was planned again, since " + objection;
  }
  return segment;
}

CompiledSegment Program::compile_through_cache(SegmentCompiler& compiler, const Target& target) {
  const CacheEntry entry(model_digest(), compiler.input_types(), target);
  if (const auto contents = entry.read(); contents && !compiler.mismatch(contents->plan)) {
    std::ranges::for_each(files_, drop_mapped_pages);
    SegmentCompiler reader = compiler;
    reader.draw_on(contents->plan);
    try {
      CompiledSegment segment = compile_stored(reader, contents->plan);
      segment.origin.source = "cache";
      segment.cache_entry = contents->file;
      return segment;
    } catch (const Error&) {  // The entry is rebuilt.
    }
  }
  StoredPlan stored;
  CompiledSegment segment = compiler.from_model(target.tuning, &stored);
  require_files();
  try {
    entry.write(stored);
  } catch (const Error& error) {
    segment.origin.note =
        fmt::format("the plan was not cached: {}: {}", target.cache_dir, error.what());
  }
  return segment;
}

CompiledSegment Program::compile_stored(const SegmentCompiler& compiler,
                                        const StoredPlan& stored) const {
  CompiledSegment segment = compiler.from_stored(stored);
  const size_t results = model_->output_names().size() + entry_.initial_state.size();
  const auto layers = std::ssize(model_->layers());
  require((segment.sequel || segment.output_types.size() == results) &&
              std::ranges::all_of(
                  segment.layers,
                  [&](const Layer& layer) { return layer.index >= 0 && layer.index < layers; }),
          "its plan is for another model");
  return segment;
}

Digest Program::model_digest() {
  if (model_digest_) return *model_digest_;
  std::map<std::string, Digest> data;
  for (const auto& [location, blob] : model_->external_data())
    data[location] = digest_of(blob.bytes());
  const Record all = Archive::write(digest_of(model_->file().bytes()), data, model_->signature());
  return model_digest_.emplace(digest_of(all.fields.bytes()));
}

}  // namespace ferrule
