#pragma once

#include <concepts>
#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "formats/model.h"
#include "ops/builder.h"

// What the importers of all formats share.

namespace ferrule {

class Assembler;

/// The nodes that stand for an operator's outputs, in order.
using Results = std::vector<NodeId>;

/// An entry in a format's table of operators. docs/operators.md is made from these.
template <class Function>
struct Mapping {
  Mapping(Function* function, std::string_view notes = {}) : translate(function), limits(notes) {}
  Mapping(std::convertible_to<Function*> auto lambda) : translate(lambda) {}

  Function* translate;
  std::string_view limits;  ///< What users should know, such as forms that are refused. Markdown.
};

/// Work whose results' shapes depend on its inputs' values. An absent input is an empty Tensor.
using Computation = std::function<std::vector<Tensor>(Tensors)>;

/// The inputs of the operator being translated. Asking for one that is absent is an Error.
class Operands {
 public:
  /// An optional input that the file leaves out is empty.
  using List = std::vector<std::optional<NodeId>>;

  Operands(Assembler& assembler, List inputs);

  size_t input_count() const { return inputs_.size(); }
  std::optional<NodeId> optional(size_t index) const {
    return index < inputs_.size() ? inputs_[index] : std::nullopt;
  }
  bool has(size_t index) const { return optional(index).has_value(); }

  NodeId node(size_t index) const;
  std::vector<NodeId> nodes() const;
  const Element& element(size_t index) const { return builder.type(node(index)).element; }
  const Shape& shape(size_t index) const { return builder.shape(node(index)); }
  size_t rank(size_t index) const { return shape(index).size(); }
  bool is_constant(size_t index) const { return builder[node(index)].constant.has_value(); }

  /// An input's value, where the nodes to be added depend on it: shapes, axes and the like. If it
  /// is not constant, the graph is compiled for each value that it takes, so do not ask for data.
  const Tensor& constant(size_t index) const;
  std::vector<int64_t> integers(size_t index) const { return constant(index).integers(); }
  /// These also throw unless it has one element.
  int64_t integer(size_t index) const { return single(index).integers().front(); }
  double real(size_t index) const { return single(index).reals().front(); }

  /// The results of `work` on the inputs, done between two graphs, where reports call it `kernel`.
  /// It must own what it captures. A translation may have one interlude, and is run again after it.
  Results interlude(std::string_view kernel, Interlude::Work work) const;
  /// An interlude for an operator that sizes its results by their values, unless it can be folded.
  Results compute_sized(std::string_view kernel, const Computation& computation) const;
  /// Likewise, where constant inputs alone size the results. It is tried on zeros to learn how.
  Results compute_padded(std::string_view kernel, const Computation& computation) const;

  Assembler& assembler() const { return assembler_; }

  Builder& builder;

 private:
  const Tensor& single(size_t index) const;

  Assembler& assembler_;
  List inputs_;
};

/// Throws one Error that lists every operator that is not `supported`, with its first layer.
void require_supported(std::span<const Layer> layers,
                       const std::function<bool(std::string_view)>& supported);

/// Quantization from a file's lists. One zero point, or none, serves all the scales.
Quantization make_quantization(std::vector<float> scales, std::span<const int64_t> zero_points,
                               int axis);

}  // namespace ferrule
