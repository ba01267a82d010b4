#include "ops/selection.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "formats/tflite/translation.h"
#include "ops/common.h"
#include "ops/indexing.h"
#include "ops/movement.h"

// Operators whose results are as large as their inputs' values decide.

namespace ferrule::tflite {
namespace {

Results where(const Translation& t) {
  require(t.has(0), "has no condition");
  return t.compute_sized("non_zero", [](Tensors inputs) {
    return std::vector{evaluate(Transpose{{1, 0}}, {non_zero(inputs[0])})};
  });
}

Results unique_op(const Translation& t) {
  require_rank(t.builder.type(t.node(0)), 1, "input");
  return t.compute_sized("unique", [dtype = t.outputs.back().dtype](Tensors inputs) {
    const std::vector<Tensor> found = unique(inputs[0], 0, false);
    return std::vector{found[0],
                       Tensor::from_integers(found[2].shape(), found[2].integers(), dtype)};
  });
}

Results segment_sum(const Translation& t) {
  require(t.rank(0) > 0 && t.shape(1) == Shape{t.shape(0)[0]}, "ids of {} do not fit data of {}",
          to_string(t.shape(1)), to_string(t.shape(0)));
  return t.compute_sized("segment_sum", [](Tensors inputs) {
    const std::vector<int64_t> ids = inputs[1].integers();
    require(std::ranges::is_sorted(ids) && (ids.empty() || ids.front() >= 0),
            "the ids do not ascend from 0 or more");
    Shape shape = inputs[0].shape();
    shape[0] = ids.empty() ? 0 : checked_add(ids.back(), 1);
    const int64_t width = element_count(std::span(shape).subspan(1));
    const Tensor rows = evaluate(Reshape{{std::ssize(ids), width}}, {inputs[0]});
    const Tensor zeros({{rows.dtype()}, {shape[0], width}});
    const Tensor sums = evaluate(Scatter{BinaryKind::kAdd}, {zeros, rows, inputs[1]});
    return std::vector{evaluate(Reshape{shape}, {sums})};
  });
}

}  // namespace

Mappings selection_mappings() {
  return {
      {"SEGMENT_SUM", segment_sum},
      {"UNIQUE", unique_op},
      {"WHERE", where},
  };
}

}  // namespace ferrule::tflite
