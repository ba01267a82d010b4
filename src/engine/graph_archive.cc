#include "engine/graph_archive.h"

#include <algorithm>
#include <map>
#include <string>
#include <tuple>

#include "base/error.h"
#include "ops/attention.h"
#include "ops/builder.h"
#include "ops/conv_transpose.h"
#include "ops/elementwise.h"
#include "ops/fourier.h"
#include "ops/fused.h"
#include "ops/indexing.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/normalize.h"
#include "ops/pool.h"
#include "ops/reduce.h"
#include "ops/resize.h"
#include "ops/sampling.h"

namespace ferrule {
namespace {

/// The operators that Backend::simplify may leave in a graph.
using StoredOps =
    std::tuple<Accumulate, Attention, AxisOffsets, Binary, Bitcast, Broadcast, Concat, Conv,
               ConvTranspose, Convert, CoordinateOffsets, Fourier, FusedConv, Gather, Lookup,
               MatMul, Normalize, Pad, Pool, Reduce, Reinterpret, Reshape, Resize, RoiAlign,
               SamplePoints, Scatter, Select, Slice, Softmax, TopK, Transpose, Unary>;

constexpr DType last_of(DType) { return DType::kU64; }
constexpr UnaryKind last_of(UnaryKind) { return UnaryKind::kExpm1; }
constexpr BinaryKind last_of(BinaryKind) { return BinaryKind::kGreaterEqual; }
constexpr PoolKind last_of(PoolKind) { return PoolKind::kAverage; }
constexpr ReduceKind last_of(ReduceKind) { return ReduceKind::kProduct; }
constexpr Interpolation last_of(Interpolation) { return Interpolation::kLinear; }
constexpr auto last_of(SamplePoints::Filter) { return SamplePoints::Filter::kCubic; }
constexpr auto last_of(SamplePoints::Outside) { return SamplePoints::Outside::kMirrorAtEdge; }

/// Stands in for any one member of an aggregate, to count them.
struct AnyMember {
  template <class T>
  operator T() const {
    return {};
  }
};

template <class T, class... Members>
constexpr size_t member_count() {
  if constexpr (requires { T{Members{}..., AnyMember{}}; }) {
    return member_count<T, Members..., AnyMember>();
  }
  return sizeof...(Members);
}

/// Transfers the attributes of operators, which are plain aggregates, member by member.
class Attributes {
 public:
  explicit Attributes(Archive& archive) : archive_(archive) {}

  template <class... Values>
  void operator()(Values&... values) {
    (each(values), ...);
  }

 private:
  template <class T>
  void each(T& value) {
    if constexpr (std::is_aggregate_v<T>) {
      each_member(value);
    } else {
      archive_(value);
      if constexpr (std::is_enum_v<T>) require(value <= last_of(value), "a kind is unknown");
    }
  }

  template <class T>
  void each_member(T& value) {
    constexpr size_t kCount = member_count<T>();
    if constexpr (kCount == 1) {
      auto& [a] = value;
      (*this)(a);
    } else if constexpr (kCount == 2) {
      auto& [a, b] = value;
      (*this)(a, b);
    } else if constexpr (kCount == 3) {
      auto& [a, b, c] = value;
      (*this)(a, b, c);
    } else if constexpr (kCount == 4) {
      auto& [a, b, c, d] = value;
      (*this)(a, b, c, d);
    } else if constexpr (!std::is_empty_v<T>) {
      auto& [a, b, c, d, e] = value;
      (*this)(a, b, c, d, e);
    }
  }

  template <class T>
    requires std::is_class_v<T>
  void each(std::vector<T>& items) {
    items.resize(archive_.transfer_count(items.size()));
    for (T& item : items) each(item);
  }

  template <class T>
  void each(std::optional<T>& value) {
    bool present = value.has_value();
    archive_(present);
    if (present) each(value ? *value : value.emplace());
  }

  void each(Element& element) { (*this)(element.dtype, element.quant); }

  void each(Tensor& table) {
    TensorType type = table ? table.type() : TensorType{};
    std::string bytes;
    if (table) bytes.assign(reinterpret_cast<const char*>(table.data()), table.bytes().size());
    (*this)(type, bytes);
    validate(type);
    const Blob blob = Blob::of(std::move(bytes));
    if (archive_.reading()) table = Tensor::borrow(type, blob.bytes(), blob.data);
  }

  void each(std::vector<Stage>& stages) {
    require(stages.empty(), "a convolution has its epilogue too early");
  }

  Archive& archive_;
};

/// Whether `op` is a T, or is read as one because `kind` says so.
template <class T>
bool transfer_op_as(Archive& archive, Op& op, uint8_t kind, uint8_t own_kind) {
  if (archive.reading() ? kind != own_kind : !op.as<T>()) return false;
  T attributes = archive.reading() ? T{} : *op.as<T>();
  if (!archive.reading()) archive(own_kind);
  Attributes{archive}(attributes);
  if (archive.reading()) op = std::move(attributes);
  return true;
}

template <class... Ops>
void transfer_op(Archive& archive, Op& op, std::type_identity<std::tuple<Ops...>> /*ops*/) {
  uint8_t kind = 0;
  if (archive.reading()) archive(kind);
  uint8_t own_kind = 0;
  if ((transfer_op_as<Ops>(archive, op, kind, own_kind++) || ...)) return;
  fail(Fault::kUnsupported, "the operator {} cannot be stored", op ? op.name() : "here");
}

/// What constants hold. Those that share their elements have the same.
struct StoredElements {
  Blob bytes;
  std::optional<Digest> omitted;

  void members(Archive& archive) { archive(bytes, omitted); }
};

/// Moves a graph through an Archive: its elements, layers, nodes and ports, in that order.
class GraphTransfer {
 public:
  GraphTransfer() = default;
  GraphTransfer(const Graph& graph, const Omission& omission) : stored_{graph} {
    for (const Node& node : graph.nodes) {
      if (!node.constant) continue;
      const Tensor& constant = *node.constant;
      if (!indices_.try_emplace(key_of(constant), elements_.size()).second) continue;
      StoredElements& elements =
          elements_.emplace_back(StoredElements{.omitted = omission(constant)});
      if (elements.omitted) continue;
      elements.bytes = {{std::make_shared<Tensor>(constant), constant.data()},
                        constant.bytes().size()};
    }
  }

  void members(Archive& archive) {
    archive(elements_);
    absent_.resize(elements_.size());
    transfer_layers(archive);
    const size_t count = archive.transfer_count(graph_.nodes.size());
    for (size_t id = 0; id < count; ++id) {
      archive.reading() ? read_node(archive) : write_node(archive, graph_.nodes[id]);
    }
    std::vector<NodeId> inputs = nodes_of(graph_.inputs);
    std::vector<NodeId> outputs = nodes_of(graph_.outputs);
    archive(inputs, outputs);
    if (!archive.reading()) return;
    require(inputs == nodes_of(graph_.inputs), "the inputs are out of order");
    require_nodes(outputs);
    for (const NodeId output : outputs) builder_.output("", output);
  }

  StoredGraph take() && { return std::move(stored_); }

 private:
  static std::pair<const void*, int64_t> key_of(const Tensor& constant) {
    return {constant.identity(), constant.type().bytes()};
  }

  static std::vector<NodeId> nodes_of(const std::vector<Port>& ports) {
    std::vector<NodeId> nodes(ports.size());
    std::ranges::transform(ports, nodes.begin(), &Port::node);
    return nodes;
  }

  void require_nodes(const std::vector<NodeId>& nodes) const {
    require(std::ranges::all_of(nodes, [&](NodeId id) { return id >= 0 && id < graph_.size(); }),
            "a node is missing");
  }

  void transfer_layers(Archive& archive) {
    constexpr int64_t kMostMacs = int64_t{1} << 48;
    graph_.layers.resize(archive.transfer_count(graph_.layers.size()));
    for (Layer& layer : graph_.layers) {
      Attributes{archive}(layer);
      require(layer.macs >= 0 && layer.macs <= kMostMacs, "a layer has too much work");
    }
  }

  void write_node(Archive& archive, Node& node) {
    std::optional<size_t> elements;
    if (node.constant) elements = indices_.at(key_of(*node.constant));
    Attributes{archive}(node.type, node.inputs, node.layers, elements);
    if (node.op) transfer_op(archive, node.op, std::type_identity<StoredOps>{});
  }

  void read_node(Archive& archive) {
    Node node;
    std::optional<size_t> elements;
    Attributes{archive}(node.type, node.inputs, node.layers, elements);
    validate(node.type);
    const NodeId expected = graph_.size();
    if (elements) {
      builder_.constant(constant_of(*elements, std::move(node.type)));
    } else if (node.inputs.empty()) {
      builder_.input("", std::move(node.type));
    } else {
      transfer_op(archive, node.op, std::type_identity<StoredOps>{});
      require_nodes(node.inputs);
      require(
          std::ranges::all_of(
              node.layers, [&](LayerId id) { return id >= 0 && id < std::ssize(graph_.layers); }) &&
              !node.layers.empty(),
          "a layer is missing");
      builder_.work_for(std::move(node.layers));
      const NodeId id = builder_.add(node.op, std::move(node.inputs), node.type.element);
      require(id == expected && graph_[id].op && graph_[id].type == node.type,
              "a {} is not as it was", node.op.name());
    }
  }

  Tensor constant_of(size_t index, TensorType type) {
    require(index < elements_.size(), "a constant is missing");
    const auto& [bytes, omitted] = elements_[index];
    if (!omitted) return Tensor::borrow(std::move(type), bytes.bytes(), bytes.data);
    if (absent_[index]) return absent_[index].retyped(std::move(type));
    absent_[index] = Tensor::deferred(
        std::move(type), []() -> Tensor { fail("its weights were packed another way"); });
    stored_.omitted.emplace_back(absent_[index], *omitted);
    return absent_[index];
  }

  StoredGraph stored_;
  Graph& graph_ = stored_.graph;
  Builder builder_{graph_};
  std::vector<StoredElements> elements_;
  std::map<std::pair<const void*, int64_t>, size_t> indices_;  ///< Into `elements_`, for writing.
  std::vector<Tensor> absent_;                                 ///< By `elements_`, for reading.
};

}  // namespace

void transfer(Archive& archive, Element& element) { Attributes{archive}(element); }

Record write_graph(const Graph& graph, const Omission& omission) {
  GraphTransfer writer(graph, omission);
  return Archive::write(writer);
}

StoredGraph read_graph(const Record& record) {
  GraphTransfer reader;
  Archive::read(record, reader);
  return std::move(reader).take();
}

}  // namespace ferrule
