#pragma once

#include <concepts>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <tuple>
#include <typeinfo>
#include <utility>
#include <vector>

#include "base/archive.h"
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

/// Packs each constant once for each way in which it is asked for.
class WeightMemo {
 public:
  /// `params` are integers, enums, or ranges of int64_t. `constant` must outlive the memo.
  template <class T, class... Params>
    requires Packing<T, Params...>
  std::shared_ptr<const T> get(const Tensor& constant, const Params&... params) {
    Key key{typeid(T).name(), constant.data(), {}};
    (append(std::get<2>(key), params), ...);
    for (auto [entry, end] = entries_.equal_range(key); entry != end; ++entry) {
      const auto& [type, packed] = entry->second;
      if (type == constant.type()) return std::static_pointer_cast<const T>(packed);
    }
    auto packed = std::make_shared<const T>(constant, params...);
    entries_.insert({std::move(key), {constant.type(), packed}});
    return packed;
  }

 private:
  using Key = std::tuple<std::string, const std::byte*, std::vector<int64_t>>;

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

  std::multimap<Key, std::pair<TensorType, std::shared_ptr<const void>>> entries_;
};

}  // namespace ferrule
