#include "runtime/weight_memo.h"

#include <algorithm>

#include "base/mapping.h"

namespace ferrule {

std::optional<Digest> WeightMemo::known_digest(const Tensor& constant) const {
  const auto found = digests_.find(which(constant));
  return found != digests_.end() ? std::optional(found->second.second) : std::nullopt;
}

void WeightMemo::set_digest(const Tensor& constant, const Digest& digest) {
  digests_[which(constant)] = {constant, digest};
}

StoredWeights WeightMemo::records() const {
  StoredWeights all;
  for (const auto& [key, kept] : kept_) all[key] = kept.write(kept.packed.get());
  return all;
}

Digest WeightMemo::key_of(const std::string& kind, const Tensor& constant,
                          const std::vector<int64_t>& numbers) {
  if (!known_digest(constant)) set_digest(constant, digest_of(elements_of(constant).bytes()));
  const TensorType& type = constant.type();
  const Quantization& quant = type.quant();
  return digest_of(Archive::write(kind, numbers, known_digest(constant).value(), type.dtype(),
                                  type.shape, quant.scales, quant.zero_points, quant.axis)
                       .fields.bytes());
}

std::shared_ptr<const void> WeightMemo::in_use(const Digest& key) const {
  if (const auto own = kept_.find(key); own != kept_.end()) return own->second.packed;
  const auto found = store_->in_use.find(key);
  return found != store_->in_use.end() ? found->second.lock() : nullptr;
}

std::optional<Record> WeightMemo::from_file(const Digest& key) const {
  if (stored_ == nullptr || !stored_->contains(key)) return {};
  Record record = stored_->at(key);
  if (LockedAllocations::enabled()) {
    for (Blob& array : record.arrays) array = Packed<std::byte>(array.bytes()).blob();
  }
  return record;
}

Tensor WeightMemo::elements_of(const Tensor& constant) {
  constexpr int64_t kMostResident = 512 << 10;
  if (!latest_ || which(latest_) != which(constant)) {
    if (resident_bytes_ > kMostResident) {
      std::ranges::for_each(store_->sources, drop_mapped_pages);
      resident_bytes_ = 0;
    }
    resident_bytes_ += constant.type().bytes();
    latest_ = latest_elements_ = {};
    latest_elements_ = constant.computed();
    latest_ = constant;
  }
  return latest_elements_.retyped(constant.type());
}

}  // namespace ferrule
