#include <algorithm>

#include "formats/composite_indexing.h"
#include "formats/composite_movement.h"
#include "formats/onnx/heads.h"
#include "formats/onnx/translation.h"
#include "ops/common.h"
#include "ops/movement.h"
#include "ops/normalize.h"

// How transformers turn tokens and their positions into numbers.

namespace ferrule::onnx {
namespace {

/// Turns pairs of each head's first channels by angles whose cosines and sines are [batch,
/// positions, pairs].
Results rotate(Translation& t, int64_t heads, Expr cosines, Expr sines) {
  Builder& builder = t.builder;
  const Expr x = split_heads(t.expr(0), heads);
  const Shape& shape = x.shape();
  const int64_t declared = t.int_attribute("rotary_embedding_dim", 0);
  const int64_t turned = declared != 0 ? declared : shape[3];
  const bool interleaved = t.flag("interleaved");
  const auto half = [&](int64_t which) {
    return x.apply(Slice::along(
        shape, 3,
        interleaved ? Range{which, turned / 2, 2} : Range{which * (turned / 2), turned / 2}));
  };
  const Expr a = half(0);
  const Expr b = half(1);
  const Expr cosine = x.with(unsqueeze(builder, cosines, Shape{1}));
  const Expr sine = x.with(unsqueeze(builder, sines, Shape{1}));
  const Shape axis{interleaved ? 4 : 3};
  const NodeId pairs = builder.add(Concat{static_cast<int>(axis[0])},
                                   {unsqueeze(builder, a * cosine - b * sine, axis),
                                    unsqueeze(builder, a * sine + b * cosine, axis)});
  const NodeId rotated = builder.reshape(pairs, {shape[0], shape[1], shape[2], turned});
  const Expr result =
      x.with(builder.add(Concat{3}, {rotated, narrow(builder, x, 3, turned, shape[3] - turned)}));
  return {t.rank(0) == 3 ? join_heads(result) : result};
}

Expr rows_of(Expr table, NodeId indices) {
  return table.with(table.builder().add(Gather{0}, {table, indices}));
}

Results rotary_embedding(Translation& t) {
  const auto angles = [&](size_t input) {
    return t.has(3) ? rows_of(t.expr(input), t.value(3)) : t.expr(input);
  };
  return rotate(t, t.int_attribute("num_heads", 0), angles(1), angles(2));
}

Results runtime_rotary_embedding(Translation& t) {
  t.require_default("is_packed_batching", 0);
  if (t.real_attribute("scale", 1) != 1) refuse("a scale");
  require_rank(t.builder.type(t.node(2)), 2, "table of cosines");
  const int64_t count = t.shape(0)[resolve_axis(-2, t.rank(0))];
  Expr places = t.expr(1);
  // A single position is that of the first token.
  if (t.rank(1) < 2) places = places.reshape({}) + places.with(positions(t.builder, count, 1, 2));
  const int64_t heads = t.int_attribute("num_heads", 0);
  return rotate(t, heads != 0 ? heads : t.shape(0).back() / std::max<int64_t>(2 * t.shape(2)[1], 1),
                rows_of(t.expr(2), places), rows_of(t.expr(3), places));
}

/// BERT's first layer. Gives its result, the length of each sequence, and the sum of the
/// embeddings.
Results embed_layer_normalization(Translation& t) {
  Builder& builder = t.builder;
  t.ignore({"mask_index_type"});  // It says whether the lengths are wanted.
  require_rank(builder.type(t.node(0)), 2, "list of tokens");
  Expr sum = rows_of(t.expr(2), t.value(0));
  sum = sum + rows_of(t.expr(3), t.has(8) ? t.value(8) : positions(builder, t.shape(0)[1], 1, 2));
  if (t.has(1)) sum = sum + rows_of(t.expr(4), t.value(1));
  const Expr normalized = sum.apply(Normalize{2, t.real_attribute("epsilon", 1e-12F)});
  const Expr mask = t.has(7) ? t.expr(7) : sum.with(builder.filled(t.shape(0), 0));
  const Expr lengths = mask.apply(BinaryKind::kEqual, 1.0).as(DType::kI32);
  return {t.plus_optional(normalized * t.expr(5), 6),
          reduce(builder, {ReduceKind::kSum, {1}}, lengths, false), sum};
}

}  // namespace

Mappings embedding_mappings() {
  return {
      {"RotaryEmbedding", rotary_embedding},
      {"com.microsoft:EmbedLayerNormalization", embed_layer_normalization},
      {"com.microsoft:RotaryEmbedding", runtime_rotary_embedding},
  };
}

}  // namespace ferrule::onnx
