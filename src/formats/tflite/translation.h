#pragma once

#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include "formats/importer.h"
#include "formats/tflite/schema.h"
#include "ops/elementwise.h"

namespace ferrule::tflite {

/// One TFLite operator on its way into the graph, wherever its description came from.
struct Translation : Operands {
  const Options& options;
  /// The declared element type of each output.
  std::vector<Element> outputs;
  /// Filled by operators with state: an input that is a variable, and its value for the next run.
  mutable std::vector<std::pair<size_t, NodeId>> updates;

  /// The first of `outputs`, which `translate` guarantees.
  const Element& result() const { return outputs.front(); }

  /// Applies `op`, rounding to the declared type.
  NodeId compute(const Op& op, std::vector<NodeId> inputs) const {
    return builder.add(op, std::move(inputs), result());
  }
  /// Ends a composite, whose steps are in float32.
  Results rounded(NodeId node) const { return {builder.convert(node, result())}; }

  /// An input that holds weights. Early converters labelled int8 ones as uint8 in float layers.
  NodeId weights(size_t index) const;
};

template <BinaryKind Kind>
Results binary_op(const Translation& t) {
  return {t.compute(Binary{Kind}, t.nodes())};
}

/// Applies one of TFLite's ActivationFunctionType. The result has the element type of `x`.
NodeId activate(Builder& builder, uint8_t activation, NodeId x);

bool is_supported(std::string_view op);

/// Adds the nodes for a supported operator. The results have the declared element types.
Results translate(std::string_view op, const Translation& t);

/// A mapping leaves out the fused activation. If it does not round to the declared type, its result
/// is relabelled as that type, since TFLite's kernels of that kind work on the stored integers.
using Mappings = std::map<std::string_view, Mapping<Results(const Translation&)>>;

/// Every operator that has a mapping.
const Mappings& mappings();

Mappings arithmetic_mappings();
Mappings audio_mappings();
Mappings detection_mappings();
Mappings image_mappings();
Mappings indexing_mappings();
Mappings landmark_mappings();
Mappings logic_mappings();
Mappings mediapipe_mappings();
Mappings movement_mappings();
Mappings recurrent_mappings();
Mappings selection_mappings();

}  // namespace ferrule::tflite
