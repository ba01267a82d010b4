#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <type_traits>
#include <vector>

#include "api/call.h"

// ONNX Runtime's C API and plugin ABI, as far as Ferrule uses them. No distribution that we build
// on has its headers. Its tables of functions only ever grow at their ends.

namespace ferrule::provider::host {

/// That of ONNX Runtime 1.24, the first in which a plugin can share a model with the CPU provider.
inline constexpr uint32_t kVersion = 24;

struct Attribute;
struct EpDevice;
struct Graph;
struct HardwareDevice;
struct KernelContext;
struct KeyValuePairs;
struct Node;
struct SessionOptions;
struct Status;
struct SupportInfo;
struct TensorInfo;
struct TypeInfo;
struct Value;
struct ValueInfo;

struct ApiBase {
  void* const* (*get_api)(uint32_t version);
  const char* (*version_string)();
};

// The next four are ours to fill in. Null stands for the default of each function that may be so.

struct FusionOptions {
  uint32_t version = kVersion;
  bool drop_constant_initializers = false;
};

struct ComputeInfo {
  uint32_t version = kVersion;
  Status* (*create_state)(ComputeInfo*, void* context, void** state) = nullptr;
  Status* (*compute)(ComputeInfo*, void* state, KernelContext*) = nullptr;
  void (*release_state)(ComputeInfo*, void* state) = nullptr;
};

/// Room for the functions of later versions, in case a host reads one without asking for ours.
inline constexpr size_t kLaterFunctions = 32;

struct Ep {
  uint32_t version = kVersion;
  const char* (*name)(const Ep*) = nullptr;
  Status* (*get_capability)(Ep*, const Graph*, SupportInfo*) = nullptr;
  Status* (*compile)(Ep*, const Graph** graphs, const Node** fused, size_t count, ComputeInfo**,
                     Node** context_nodes) = nullptr;
  void (*release_compute_infos)(Ep*, ComputeInfo**, size_t count) = nullptr;
  void* layout_and_option_functions[3] = {};
  Status* (*on_run_start)(Ep*, const void* run_options) = nullptr;
  void* later[kLaterFunctions] = {};
};

struct Factory {
  uint32_t version = kVersion;
  const char* (*name)(const Factory*) = nullptr;
  const char* (*vendor)(const Factory*) = nullptr;
  Status* (*supported_devices)(Factory*, const HardwareDevice* const*, size_t count, EpDevice**,
                               size_t room, size_t* made) = nullptr;
  Status* (*create_ep)(Factory*, const HardwareDevice* const*, const KeyValuePairs* const*,
                       size_t devices, const SessionOptions*, const void* logger, Ep**) = nullptr;
  void (*release_ep)(Factory*, Ep*) = nullptr;
  uint32_t (*vendor_id)(const Factory*) = nullptr;
  const char* (*version_string)(const Factory*) = nullptr;
  void* validate_compiled_model = nullptr;
  Status* (*create_allocator)(Factory*, const void* memory, const KeyValuePairs*, void**) = nullptr;
  void (*release_allocator)(Factory*, void*) = nullptr;
  Status* (*create_data_transfer)(Factory*, void**) = nullptr;
  bool (*is_stream_aware)(const Factory*) = nullptr;
  void* later[kLaterFunctions] = {};
};

/// The functions of one ONNX Runtime, each by its place in the table.
class Api {
  using Table = void* const*;
  template <class... Args>
  using Fallible = Status* (*)(Args...);

  /// Gives the function at `index` to whichever pointer it initializes.
  struct At {
    template <class Function>
    operator Function*() const {
      return reinterpret_cast<Function*>(table[index]);
    }
    Table table;
    size_t index;
  };

  Table table_;
  Table ep_table_;

 public:
  /// `base` must offer kVersion.
  explicit Api(const ApiBase& base);

  /// Before 1.25, the fused nodes of different graphs get the same names, and then clash.
  const bool fuses_in_one_graph_only;

  /// Throws if `status` is a failure.
  void check(Status* status) const;

  /// Calls a function whose last parameter is its result, of type `Result`.
  template <class Result, class Function, class... Args>
  Result get(Function function, Args... args) const {
    Result result{};
    check(function(args..., &result));
    return result;
  }

  /// Calls the pair of functions that count and then list what `owner` has.
  template <class Owner, class Item>
  std::vector<Item> list(Fallible<Owner, size_t*> count, Fallible<Owner, Item*, size_t> fill,
                         std::type_identity_t<Owner> owner) const {
    std::vector<Item> items(get<size_t>(count, owner));
    if (!items.empty()) check(fill(owner, items.data(), items.size()));
    return items;
  }

  /// Runs the body of a function that the host calls.
  template <class Body>
  Status* answer(Body body) const noexcept {
    const ferrule_status status = api::call(body);
    return status == FERRULE_OK ? nullptr : failure(status);
  }

  template <class T>
  using Owned = std::unique_ptr<T, void (*)(T*)>;
  template <class Owner>
  using Count = Fallible<const Owner*, size_t*>;
  template <class Owner, class Item>
  using List = Fallible<const Owner*, const Item**, size_t>;
  template <class Owner>
  using Text = Fallible<const Owner*, const char**>;

  Fallible<int32_t, const char*> create_status = At{table_, 0};
  const char* (*status_message)(const Status*) = At{table_, 2};
  void (*release_status)(Status*) = At{table_, 93};

  Fallible<const SessionOptions*, KeyValuePairs**> config_entries = At{table_, 379};
  void (*read_pairs)(const KeyValuePairs*, const char* const**, const char* const**, size_t*) = At{
      table_, 298};
  void (*release_pairs)(KeyValuePairs*) = At{table_, 300};
  int32_t (*hardware_type)(const HardwareDevice*) = At{table_, 307};

  Fallible<const TypeInfo*, const TensorInfo**> as_tensor_info = At{table_, 55};
  Fallible<const TensorInfo*, int32_t*> element_type = At{table_, 60};
  Count<TensorInfo> rank = At{table_, 61};
  Fallible<const TensorInfo*, int64_t*, size_t> extents = At{table_, 62};
  bool (*has_shape)(const TensorInfo*) = At{table_, 390};
  void (*release_tensor_info)(TensorInfo*) = At{table_, 99};

  Fallible<const Value*, TensorInfo**> tensor_info = At{table_, 65};
  Count<Value> tensor_bytes = At{table_, 318};
  Fallible<const Value*, const void**> tensor_data = At{table_, 378};
  Fallible<Value*, void**> mutable_tensor_data = At{table_, 51};
  void (*release_value)(Value*) = At{table_, 96};

  Fallible<const KernelContext*, size_t, const Value**> kernel_input = At{table_, 90};
  Fallible<KernelContext*, size_t, const int64_t*, size_t, Value**> kernel_output = At{table_, 91};

  Text<ValueInfo> value_name = At{table_, 289};
  Fallible<const ValueInfo*, const TypeInfo**> value_type = At{table_, 290};
  Fallible<const ValueInfo*, const Value**> initializer = At{table_, 326};
  Fallible<const ValueInfo*, bool*> is_constant = At{table_, 331};

  Text<Graph> model_path = At{table_, 334};
  Count<Graph> opset_count = At{table_, 336};
  Fallible<const Graph*, const char**, int64_t*, size_t> opsets = At{table_, 337};
  Count<Graph> graph_output_count = At{table_, 340};
  List<Graph, ValueInfo> graph_outputs = At{table_, 341};
  Count<Graph> node_count = At{table_, 344};
  List<Graph, Node> nodes = At{table_, 345};
  Fallible<const Graph*, const Node**> parent_node = At{table_, 346};

  Count<Node> node_id = At{table_, 348};
  Text<Node> node_name = At{table_, 349};
  Text<Node> node_operator = At{table_, 350};
  Text<Node> node_domain = At{table_, 351};
  Count<Node> input_count = At{table_, 353};
  List<Node, ValueInfo> inputs = At{table_, 354};
  Count<Node> output_count = At{table_, 355};
  List<Node, ValueInfo> outputs = At{table_, 356};
  Count<Node> capture_count = At{table_, 357};
  List<Node, ValueInfo> captures = At{table_, 358};
  Count<Node> attribute_count = At{table_, 359};
  List<Node, Attribute> attributes = At{table_, 360};
  Count<Node> subgraph_count = At{table_, 365};
  Text<Node> node_provider = At{table_, 368};

  Fallible<const Attribute*, int32_t, void*, size_t, size_t*> read_attribute = At{table_, 272};
  Fallible<const Attribute*, Value**> attribute_tensor = At{table_, 362};
  Fallible<const Attribute*, int32_t*> attribute_type = At{table_, 363};
  Text<Attribute> attribute_name = At{table_, 364};

  Fallible<Factory*, const HardwareDevice*, const KeyValuePairs*, const KeyValuePairs*, EpDevice**>
      create_ep_device = At{ep_table_, 0};
  Fallible<SupportInfo*, const Node* const*, size_t, const FusionOptions*> fuse = At{ep_table_, 2};

 private:
  Status* failure(ferrule_status status) const noexcept;
};

/// A failure for a host that is too old for an Api, and otherwise null.
Status* refuse_if_old(const ApiBase& base);

}  // namespace ferrule::provider::host
