#include "ops/movement.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "formats/composite_movement.h"
#include "formats/onnx/translation.h"

namespace ferrule::onnx {
namespace {

Results identity(Translation& t) { return {t.node(0)}; }

Results dropout(Translation& t) {
  t.ignore({"ratio", "seed"});
  require(!t.has(2) || t.integer(2) == 0, "training mode is not supported");
  return identity(t);
}

Results reshape(Translation& t) {
  Shape shape = t.integers(1);
  if (t.int_attribute("allowzero", 0) == 0) {
    for (size_t axis = 0; axis < std::min(shape.size(), t.rank(0)); ++axis) {
      if (shape[axis] == 0) shape[axis] = t.shape(0)[axis];
    }
  }
  return {reshape_open(t.builder, t.node(0), shape)};
}

Results flatten_op(Translation& t) {
  const int64_t axis = t.int_attribute("axis", 1);
  const bool at_end = axis == std::ssize(t.shape(0));
  return {flatten(t.builder, t.node(0), resolve_axis(axis, t.rank(0) + (at_end ? 1 : 0)))};
}

Results squeeze_op(Translation& t) {
  return {squeeze_listed(t.builder, t.node(0), t.ints_operand("axes", 1))};
}

Results unsqueeze_op(Translation& t) {
  return {unsqueeze(t.builder, t.node(0), t.ints_operand("axes", 1))};
}

Results transpose(Translation& t) {
  const Axes axes = identity_axes(t.rank(0));
  const Shape order = t.ints_attribute("perm", {axes.rbegin(), axes.rend()});
  return {t.builder.transpose(t.node(0), resolve_axes(order, t.rank(0)))};
}

Results concat(Translation& t) {
  std::vector<NodeId> parts = t.nodes();
  // Integers with different labels must keep their values, so they lose the labels.
  if (std::ranges::any_of(
          parts, [&](NodeId part) { return t.builder.type(part).element != t.element(0); })) {
    for (size_t i = 0; i < parts.size(); ++i) parts[i] = t.value(i);
  }
  return {t.builder.add(Concat{resolve_axis(t.int_attribute("axis"), t.rank(0))}, parts)};
}

Results split_op(Translation& t) {
  const int axis = resolve_axis(t.int_attribute("axis", 0), t.rank(0));
  const auto count = static_cast<int64_t>(t.output_count());
  t.require_default("num_outputs", count);
  Shape sizes = t.ints_operand("split", 1);
  if (sizes.empty()) {
    const int64_t extent = t.shape(0)[axis];
    sizes.assign(count, ceil_div(extent, count));
    sizes.back() = extent - sizes.back() * (count - 1);
  }
  require(std::ssize(sizes) == count, "has {} sizes for {} outputs", sizes.size(), count);
  return split(t.builder, t.node(0), axis, sizes);
}

/// The axes that a list of `count` entries applies to: those given, or else the leading ones.
Axes listed_axes(Translation& t, const Shape& given, size_t count) {
  require(given.empty() ? count <= t.rank(0) : count == given.size(), "has {} entries for {} axes",
          count, given.empty() ? t.rank(0) : given.size());
  return given.empty() ? identity_axes(count) : resolve_axes(given, t.rank(0));
}

Results slice(Translation& t) {
  const Shape starts = t.ints_operand("starts", 1);
  const Shape ends = t.ints_operand("ends", 2);
  const Axes axes = listed_axes(t, t.ints_operand("axes", 3), starts.size());
  const Shape steps = t.has(4) ? t.integers(4) : Shape(starts.size(), 1);
  require(ends.size() == starts.size() && steps.size() == starts.size(),
          "has {} starts, {} ends and {} steps", starts.size(), ends.size(), steps.size());
  Slice op = Slice::whole(t.shape(0));
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t extent = t.shape(0)[axes[i]];
    // Unlike Python, ONNX moves a start before the axis onto it even when it steps backwards.
    op.ranges[axes[i]] = Range::clipped(std::max(starts[i], -extent), ends[i], steps[i], extent);
  }
  return {t.builder.add(op, {t.node(0)})};
}

Results gather(Translation& t) {
  const Gather op{resolve_axis(t.int_attribute("axis", 0), t.rank(0))};
  const NodeId rows = t.builder.add(op, {t.node(0), t.value(1)});
  // Rows of a quantized table are floats to ONNX, but no longer a constant.
  return {t.is_constant(0) ? t.builder.convert(rows, t.value_element(0)) : rows};
}

Results expand(Translation& t) { return {t.builder.add(Broadcast{t.integers(1)}, {t.node(0)})}; }

Results tile_op(Translation& t) { return {tile(t.builder, t.node(0), t.integers(1))}; }

Border border_of(std::string_view mode) {
  if (mode == "edge") return Border::kEdge;
  if (mode == "reflect") return Border::kReflect;
  require(mode == "wrap", "the mode '{}' is not supported", mode);
  return Border::kWrap;
}

Results pad(Translation& t) {
  const Shape& shape = t.shape(0);
  const Shape amounts = t.ints_operand("pads", 1);
  const Axes axes =
      t.has(3) ? resolve_axes(t.integers(3), shape.size()) : identity_axes(shape.size());
  require(amounts.size() == 2 * axes.size(), "has {} amounts of padding for {} axes",
          amounts.size(), axes.size());

  // Negative amounts crop.
  Pad op{Shape(shape.size()), Shape(shape.size())};
  Slice crop = Slice::whole(shape);
  for (size_t i = 0; i < axes.size(); ++i) {
    const int axis = axes[i];
    const int64_t before = std::max(amounts[i], -kMaxElements);
    const int64_t after = std::max(amounts[i + axes.size()], -kMaxElements);
    op.before[axis] = std::max<int64_t>(before, 0);
    op.after[axis] = std::max<int64_t>(after, 0);
    const int64_t start = op.before[axis] - before;
    crop.ranges[axis] = {start, shape[axis] - start - (op.after[axis] - after)};
  }
  NodeId x = t.is_constant(0) ? t.builder.convert(t.node(0), t.value_element(0)) : t.node(0);
  if (crop.ranges != Slice::whole(shape).ranges) x = t.builder.add(crop, {x});

  const bool given = t.has(2) && element_count(t.shape(2)) > 0;
  const double value = given ? t.real(2) : t.real_attribute("value", 0);
  const std::string_view mode = t.text_attribute("mode", "constant");
  if (mode != "constant") return {extend(t.builder, x, op.before, op.after, border_of(mode))};
  const Quantization& label = t.builder.type(x).quant();
  op.value = (value - label.zero_point()) * label.scale();
  return {t.builder.add(op, {x})};
}

}  // namespace

Mappings movement_mappings() {
  return {
      {"Concat", concat},
      {"Dropout", dropout},
      {"Expand", expand},
      {"Flatten", flatten_op},
      {"Gather", gather},
      {"Identity", identity},
      {"Pad", pad},
      {"Reshape", reshape},
      {"Slice", slice},
      {"Split", split_op},
      {"Squeeze", squeeze_op},
      {"Tile", tile_op},
      {"Transpose", transpose},
      {"Unsqueeze", unsqueeze_op},
  };
}

}  // namespace ferrule::onnx
