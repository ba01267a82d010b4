#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <new>
#include <span>

// TFLite's classic delegate ABI, as far as Ferrule uses it. No distribution that we build on has
// its headers. Structs that only the host allocates end after the last member that is needed.

struct TfLiteDelegate;

namespace ferrule::delegate::host {

enum class Status : int32_t { kOk = 0, kError = 1 };

/// A count, and then that many elements. The host frees those that it is given with `free`.
template <class T>
struct Array {
  int32_t size;
};
using IntArray = Array<int32_t>;

/// None for null.
template <class T>
std::span<const T> items(const Array<T>* array) {
  if (array == nullptr) return {};
  return {reinterpret_cast<const T*>(array + 1), static_cast<size_t>(array->size)};
}

struct Free {
  void operator()(void* memory) const { std::free(memory); }
};
using OwnedArray = std::unique_ptr<IntArray, Free>;

template <class Range>
OwnedArray make_array(const Range& numbers) {
  OwnedArray array(static_cast<IntArray*>(std::calloc(1 + numbers.size(), sizeof(int32_t))));
  if (!array) throw std::bad_alloc();
  array->size = static_cast<int32_t>(numbers.size());
  std::ranges::copy(numbers, reinterpret_cast<int32_t*>(array.get() + 1));
  return array;
}

/// Some of the runtime's tensor types, which are not numbered as in the schema.
inline constexpr int32_t kFloat32 = 1;
inline constexpr int32_t kFloat16 = 10;
inline constexpr int32_t kFloat64 = 11;

enum class Allocation : int32_t {
  kModel = 1,  ///< A constant.
  kDynamic = 4,
  kComputedInPrepare = 5,
};

enum class QuantizationKind : int32_t { kNone = 0, kAffine = 1 };

struct AffineQuantization {
  const Array<float>* scales;
  const IntArray* zero_points;
  int32_t axis;
};

struct SparseLevel {
  int32_t compressed;
  int32_t extent;
  const IntArray* segments;
  const IntArray* indices;
};

struct Sparsity {
  const IntArray* order;
  const IntArray* blocked;
  const SparseLevel* levels;
  int32_t level_count;
};

inline constexpr int32_t kNoBufferHandle = -1;

struct Tensor {
  int32_t type;
  void* data;
  const IntArray* dims;
  float legacy_scale;
  int32_t legacy_zero_point;
  Allocation allocation;
  size_t bytes;
  const void* model;
  const char* name;
  TfLiteDelegate* delegate;
  int32_t buffer_handle;
  bool data_is_stale;
  bool is_variable;
  struct {
    QuantizationKind kind;
    const void* parameters;
  } quantization;
  const Sparsity* sparsity;
  const IntArray* dims_signature;
};

struct Node {
  const IntArray* inputs;
  const IntArray* outputs;
  const IntArray* intermediates;
  const IntArray* temporaries;
  void* user_data;
  const void* builtin_data;
  const void* custom_data;
  int32_t custom_data_size;
  TfLiteDelegate* delegate;
};

struct Context;

inline constexpr int32_t kCustomCode = 32;

/// Passed by value, so it is declared whole. Older hosts read less of it.
struct Registration {
  void* (*init)(Context*, const char* buffer, size_t length);
  void (*free)(Context*, void* user_data);
  Status (*prepare)(Context*, Node*);
  Status (*invoke)(Context*, Node*);
  const char* (*profiling_string)(const Context*, const Node*);
  int32_t builtin_code;
  const char* custom_name;
  int32_t version;
  void* external;
  void* async_kernel;
  uint64_t inplace_operator;
};

/// What a delegate's kernel gets as the `buffer` of its `init`.
struct Partition {
  TfLiteDelegate* delegate;
  const IntArray* nodes;
  const IntArray* inputs;
  const IntArray* outputs;
};

/// The external context that an interpreter keeps its CPU threads in.
inline constexpr int32_t kCpuBackendContext = 3;

/// One subgraph of an interpreter. The functions on nodes work only within a delegate's `prepare`.
struct Context {
  size_t tensor_count;
  Status (*get_execution_plan)(Context*, const IntArray** plan);
  Tensor* tensors;
  void* implementation;
  Status (*resize_tensor)(Context*, Tensor*, IntArray* owned_dims);
  void (*report_error)(Context*, const char* format, ...);
  void* add_tensors;
  Status (*get_node)(Context*, int32_t index, const Node**, const Registration**);
  Status (*replace_nodes)(Context*, Registration, const IntArray* nodes, TfLiteDelegate*);
  int32_t recommended_threads;
  void* (*get_external_context)(Context*, int32_t kind);
  void* set_external_context;
  bool allow_fp16;
  void* profiler;
  void* for_microcontrollers[5];
  Status (*preview_partitions)(Context*, const IntArray* nodes, const Partition**, int32_t* count);
};

/// The delegate's kernels set their outputs' shapes themselves, and may change them in a run.
inline constexpr int64_t kAllowDynamicTensors = 1;

}  // namespace ferrule::delegate::host

struct TfLiteDelegate {
  void* data;
  ferrule::delegate::host::Status (*prepare)(ferrule::delegate::host::Context*, TfLiteDelegate*);
  void* buffer_handle_functions[3];
  int64_t flags;
  void* opaque_builder;
};
