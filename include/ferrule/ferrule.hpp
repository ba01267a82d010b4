// Ferrule for C++20: ownership and exceptions over ferrule.h, which has the contracts.

#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <ranges>
#include <span>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "ferrule/ferrule.h"

namespace ferrule {
inline namespace v1 {

class Error : public std::runtime_error {
 public:
  Error(ferrule_status status, const std::string& message)
      : std::runtime_error(message), status_(status) {}

  ferrule_status status() const { return status_; }

 private:
  ferrule_status status_;
};

namespace detail {

inline void check(ferrule_status status) {
  if (status != FERRULE_OK) throw Error(status, ferrule_last_error());
}

struct Free {
  void operator()(ferrule_model* model) const { ferrule_model_free(model); }
  void operator()(ferrule_pool* pool) const { ferrule_pool_free(pool); }
  void operator()(ferrule_session* session) const { ferrule_session_free(session); }
  void operator()(const ferrule_ports* ports) const { ferrule_ports_free(ports); }
  void operator()(const ferrule_placement* placement) const { ferrule_placement_free(placement); }
};

template <class T>
using Owned = std::unique_ptr<T, Free>;

/// Calls a function whose last parameter receives a new T.
template <class T, class Function, class... Args>
Owned<T> create(Function function, Args... args) {
  T* created = nullptr;
  check(function(args..., &created));
  return Owned<T>(created);
}

template <class T>
constexpr ferrule_dtype dtype_of() {
  if (std::is_same_v<T, float>) return FERRULE_FLOAT32;
  if (std::is_same_v<T, double>) return FERRULE_FLOAT64;
  if (std::is_same_v<T, int8_t>) return FERRULE_INT8;
  if (std::is_same_v<T, uint8_t>) return FERRULE_UINT8;
  if (std::is_same_v<T, int16_t>) return FERRULE_INT16;
  if (std::is_same_v<T, int32_t>) return FERRULE_INT32;
  if (std::is_same_v<T, int64_t>) return FERRULE_INT64;
  if (std::is_same_v<T, uint16_t>) return FERRULE_UINT16;
  if (std::is_same_v<T, uint32_t>) return FERRULE_UINT32;
  if (std::is_same_v<T, uint64_t>) return FERRULE_UINT64;
  return std::is_same_v<T, bool> ? FERRULE_BOOL : 0;
}

template <class T>
concept Element = dtype_of<std::remove_const_t<T>>() != 0;

}  // namespace detail

using Ports = detail::Owned<const ferrule_ports>;
using Placement = detail::Owned<const ferrule_placement>;

inline std::string to_json(const Placement& placement) {
  const char* json = nullptr;
  detail::check(ferrule_placement_json(placement.get(), &json));
  return json;
}

/// A view of the caller's memory, or the owner of a result in Ferrule's.
class Tensor {
 public:
  /// An output that is left to the session.
  Tensor() = default;

  Tensor(ferrule_dtype dtype, std::span<const int64_t> shape, const void* data, size_t bytes) {
    if (shape.size() > FERRULE_MAX_RANK) throw Error(FERRULE_ERROR_ARGUMENT, "too many axes");
    raw_ = {dtype, static_cast<int32_t>(shape.size()), {}, const_cast<void*>(data), bytes, nullptr};
    std::ranges::copy(shape, raw_.shape);
  }

  /// A view of a vector, array or span. That of an output must not be const.
  template <std::ranges::contiguous_range Values, class T = std::ranges::range_value_t<Values>>
    requires std::ranges::borrowed_range<Values> && detail::Element<T>
  Tensor(Values&& values, const std::vector<int64_t>& shape)
      : Tensor(detail::dtype_of<T>(), shape, std::ranges::data(values),
               std::ranges::size(values) * sizeof(T)) {}

  Tensor(Tensor&& other) noexcept : raw_(std::exchange(other.raw_, {})) {}
  Tensor& operator=(Tensor other) noexcept {
    std::swap(raw_, other.raw_);
    return *this;
  }
  ~Tensor() { ferrule_tensor_release(&raw_); }

  ferrule_dtype dtype() const { return raw_.dtype; }
  std::span<const int64_t> shape() const { return {raw_.shape, static_cast<size_t>(raw_.rank)}; }
  void* data() const { return raw_.data; }

  /// The elements. Throws unless they are of type T.
  template <detail::Element T>
  std::span<T> values() const {
    if (dtype() != detail::dtype_of<std::remove_const_t<T>>()) {
      throw Error(FERRULE_ERROR_ARGUMENT, "the tensor has another dtype");
    }
    size_t count = 1;
    for (const int64_t extent : shape()) count *= static_cast<size_t>(extent);
    return {static_cast<T*>(data()), std::min(count, raw_.bytes / sizeof(T))};
  }

 private:
  ferrule_tensor raw_{};
};

class Model {
 public:
  explicit Model(const std::filesystem::path& path)
      : handle_(detail::create<ferrule_model>(ferrule_model_load_file, path.c_str())) {}

  explicit Model(std::span<const std::byte> bytes)
      : handle_(
            detail::create<ferrule_model>(ferrule_model_load_memory, bytes.data(), bytes.size())) {}

  Model with_signature(const std::string& name) const {
    return Model(detail::create<ferrule_model>(ferrule_model_with_signature, get(), name.c_str()));
  }

  const ferrule_model_info& info() const { return *ferrule_model_describe(get()); }
  ferrule_model* get() const { return handle_.get(); }

 private:
  explicit Model(detail::Owned<ferrule_model> handle) : handle_(std::move(handle)) {}

  detail::Owned<ferrule_model> handle_;
};

class ThreadPool {
 public:
  explicit ThreadPool(int32_t threads = 0, const std::vector<int32_t>& cpus = {})
      : handle_(
            detail::create<ferrule_pool>(ferrule_pool_create, threads, cpus.data(), cpus.size())) {}

  ferrule_pool* get() const { return handle_.get(); }

 private:
  detail::Owned<ferrule_pool> handle_;
};

struct Options {
  std::string backend = "cpu";
  int32_t threads = 0;
  std::vector<int32_t> cpus = {};
  const ThreadPool* pool = nullptr;
  bool lock_memory = false;
  std::string cache_dir = {};
  int64_t max_workspace = 0;
  int32_t tuning = 0;
  bool fast_math = false;
  bool fp16 = false;
};

class Session {
 public:
  explicit Session(const Model& model, const Options& options = {})
      : output_count_(model.info().output_count) {
    const ferrule_options raw{.size = sizeof raw,
                              .backend = options.backend.c_str(),
                              .pool = options.pool != nullptr ? options.pool->get() : nullptr,
                              .cpus = options.cpus.data(),
                              .cpu_count = options.cpus.size(),
                              .threads = options.threads,
                              .lock_memory = options.lock_memory,
                              .cache_dir = options.cache_dir.c_str(),
                              .max_workspace = options.max_workspace,
                              .tuning = options.tuning,
                              .fast_math = options.fast_math,
                              .fp16 = options.fp16};
    handle_ = detail::create<ferrule_session>(ferrule_session_create, model.get(), &raw);
  }

  void prepare(std::span<const Tensor> inputs) const {
    detail::check(ferrule_session_prepare(get(), raw(inputs), inputs.size()));
  }

  /// Allocates nothing once it is warm.
  void run(std::span<const Tensor> inputs, std::span<Tensor> outputs) const {
    detail::check(ferrule_session_run(get(), raw(inputs), inputs.size(),
                                      const_cast<ferrule_tensor*>(raw(outputs)), outputs.size()));
  }

  std::vector<Tensor> run(std::span<const Tensor> inputs) const {
    std::vector<Tensor> outputs(output_count_);
    run(inputs, outputs);
    return outputs;
  }

  std::vector<Tensor> run(const Tensor& input) const { return run({&input, 1}); }

  void reset_state() const { detail::check(ferrule_session_reset_state(get())); }
  void copy_state(const Session& source) const {
    detail::check(ferrule_session_copy_state(get(), source.get()));
  }

  Ports outputs() const {
    return detail::create<const ferrule_ports>(ferrule_session_outputs, get());
  }

  Placement placement() const {
    return detail::create<const ferrule_placement>(ferrule_session_placement, get());
  }

  Placement profile(std::span<const Tensor> inputs, int32_t runs) const {
    return detail::create<const ferrule_placement>(ferrule_session_profile, get(), raw(inputs),
                                                   inputs.size(), runs);
  }

  ferrule_session* get() const { return handle_.get(); }

 private:
  static const ferrule_tensor* raw(std::span<const Tensor> tensors) {
    static_assert(std::is_standard_layout_v<Tensor> && sizeof(Tensor) == sizeof(ferrule_tensor));
    return reinterpret_cast<const ferrule_tensor*>(tensors.data());
  }

  size_t output_count_;
  detail::Owned<ferrule_session> handle_;
};

}  // namespace v1
}  // namespace ferrule
