#pragma once

#include <concepts>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <typeinfo>
#include <utility>
#include <vector>

#include "base/digest.h"
#include "graph/tensor.h"

namespace ferrule {

/// Something derived from a constant and some integers alone, such as a filter in a kernel's order.
/// Besides a constructor from those, it has
///
/// - a default constructor, and `members(Archive&)`, which lists all that it holds;
/// - `fits(type, params...)`, which says whether members read from an untrusted file are safe to
///   run: every size, index and bound that a step or kernel relies on. It should not read the bulk.
template <class T, class... Params>
concept Packing =
    std::default_initializable<T> && std::constructible_from<T, const Tensor&, const Params&...> &&
    requires(T packed, Archive& archive, const TensorType& type, const Params&... params) {
      packed.members(archive);
      { std::as_const(packed).fits(type, params...) } -> std::same_as<bool>;
    };

/// Packed weights as files keep them. Each key is a digest of all that went into them, the
/// constant's elements included.
using StoredWeights = std::map<Digest, Record>;

/// The packed weights that compilations for one device share, one compilation at a time.
struct WeightStore {
  std::map<Digest, std::weak_ptr<const void>> in_use;
  /// The model's files, whose pages need not stay resident once they are packed.
  std::vector<Blob> sources;
};

/// Packs each constant of one compilation once for each way in which it is asked for, unless the
/// store or a file has it so already.
class WeightMemo {
 public:
  WeightMemo() = default;
  /// `stored` may be null, and otherwise must outlive the memo.
  WeightMemo(std::shared_ptr<WeightStore> store, const StoredWeights* stored)
      : store_(std::move(store)), stored_(stored) {}

  /// `params` are integers, enums, or ranges of int64_t.
  template <class T, class... Params>
    requires Packing<T, Params...>
  std::shared_ptr<const T> get(const Tensor& constant, const Params&... params) {
    std::vector<int64_t> numbers;
    (append(numbers, params), ...);
    const Digest key = key_of(typeid(T).name(), constant, numbers);
    auto packed = std::static_pointer_cast<const T>(in_use(key));
    if (const std::optional<Record> record = packed ? std::nullopt : from_file(key)) {
      auto read = std::make_shared<T>();
      Archive::read(*record, *read);
      if (read->fits(constant.type(), params...)) packed = std::move(read);
    }
    if (!packed)
      store_->in_use[key] = packed = std::make_shared<T>(elements_of(constant), params...);
    kept_.try_emplace(key, Kept{packed, [](const void* kept) {
                                  return Archive::write(*static_cast<const T*>(kept));
                                }});
    return packed;
  }

  /// The digest of a constant's elements, if it was asked for.
  std::optional<Digest> known_digest(const Tensor& constant) const;
  /// Says what that is, for a constant whose elements may not be at hand.
  void set_digest(const Tensor& constant, const Digest& digest);

  /// All that was asked for.
  StoredWeights records() const;

 private:
  struct Kept {
    std::shared_ptr<const void> packed;
    Record (*write)(const void* packed);
  };
  using Elements = std::pair<const void*, int64_t>;

  template <class Param>
  static void append(std::vector<int64_t>& numbers, const Param& param) {
    if constexpr (std::is_integral_v<Param> || std::is_enum_v<Param>) {
      numbers.push_back(static_cast<int64_t>(param));
    } else {
      const std::span<const int64_t> range(param);
      numbers.push_back(std::ssize(range));
      numbers.insert(numbers.end(), range.begin(), range.end());
    }
  }

  static Elements which(const Tensor& constant) {
    return {constant.identity(), constant.type().bytes()};
  }

  Digest key_of(const std::string& kind, const Tensor& constant,
                const std::vector<int64_t>& numbers);
  std::shared_ptr<const void> in_use(const Digest& key) const;
  std::optional<Record> from_file(const Digest& key) const;
  Tensor elements_of(const Tensor& constant);

  std::shared_ptr<WeightStore> store_ = std::make_shared<WeightStore>();
  const StoredWeights* stored_ = nullptr;
  std::map<Digest, Kept> kept_;
  /// Each with its tensor, so that no other takes its address.
  std::map<Elements, std::pair<Tensor, Digest>> digests_;
  /// The last constant that was read, and its elements, which may have had to be computed.
  Tensor latest_;
  Tensor latest_elements_;
  int64_t resident_bytes_ = 0;  ///< Read since the sources' pages were last dropped.
};

}  // namespace ferrule
