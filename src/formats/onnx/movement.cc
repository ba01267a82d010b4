#include "ops/movement.h"

#include <algorithm>
#include <random>

#include "base/arithmetic.h"
#include "formats/composite_movement.h"
#include "formats/onnx/spatial.h"

namespace ferrule::onnx {
namespace {

Results identity(Translation& t) { return {t.node(0)}; }

/// In training mode, the mask is drawn once, as by the generator of ONNX's reference.
Results dropout(Translation& t) {
  t.ignore({"ratio", "seed"});
  const double ratio = !t.has(2) || t.integer(2) == 0 ? 0 : t.has(1) ? t.real(1) : 0.5;
  if (ratio == 0) {
    if (!t.wants(1)) return identity(t);
    const Expr kept(t.builder, t.builder.filled(t.shape(0), 1));
    return {t.node(0), t.opset() < 10 ? kept : kept.as(DType::kBool)};
  }
  if (!t.has_attribute("seed")) refuse("training mode without a seed");
  std::mt19937 random(static_cast<uint32_t>(t.int_attribute("seed")));
  const Tensor flags({{DType::kBool}, t.shape(0)});
  for (uint8_t& flag : flags.values<uint8_t>()) {
    const auto high = static_cast<double>(random() >> 5);
    flag = high * 0x1p-27 + static_cast<double>(random() >> 6) * 0x1p-53 >= ratio ? 1 : 0;
  }
  const Expr mask(t.builder, t.builder.constant(flags));
  return {t.expr(0) * (mask.as(DType::kF32) / (1 - ratio)), mask};
}

Results reshape(Translation& t) {
  Shape shape = t.integers(1);
  if (!t.flag("allowzero")) {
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
  return {t.builder.add(Concat{t.axis("axis")}, parts)};
}

Results split_op(Translation& t) {
  const int axis = t.axis("axis", 0);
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

Results expand(Translation& t) { return {t.builder.add(Broadcast{t.integers(1)}, {t.node(0)})}; }

Results tile_op(Translation& t) { return {tile(t.builder, t.node(0), t.integers(1))}; }

Results pad(Translation& t) {
  const Shape& shape = t.shape(0);
  const Shape amounts = t.ints_operand("pads", 1);
  const Axes axes =
      t.has(3) ? resolve_axes(t.integers(3), shape.size()) : identity_axes(shape.size());
  require(amounts.size() == 2 * axes.size(), "has {} amounts of padding for {} axes",
          amounts.size(), axes.size());

  Shape before(shape.size());
  Shape after(shape.size());
  for (size_t i = 0; i < axes.size(); ++i) {
    before[axes[i]] = amounts[i];
    after[axes[i]] = amounts[i + axes.size()];
  }
  Builder& builder = t.builder;
  const std::string_view mode = t.choice("mode", {"constant", "edge", "reflect", "wrap"});
  const bool given = t.has(2) && element_count(t.shape(2)) > 0;
  const float fallback = t.real_attribute("value", 0);
  NodeId x = t.is_constant(0) ? t.expr(0) : t.node(0);
  if (mode != "constant") {
    // Negative amounts crop first.
    const auto part = [](Shape list, auto pick) {
      for (int64_t& amount : list) amount = pick(amount, int64_t{0});
      return list;
    };
    x = pad_or_crop(builder, x, part(before, std::ranges::min), part(after, std::ranges::min));
    const Border border = mode == "edge"   ? Border::kEdge
                          : mode == "wrap" ? Border::kWrap
                                           : Border::kReflect;
    return {
        extend(builder, x, part(before, std::ranges::max), part(after, std::ranges::max), border)};
  }
  if (given && !t.is_constant(2)) {
    const Expr everywhere =
        Expr(builder, builder.filled({}, 1)).as(DType::kBool).apply(Broadcast{shape});
    const Expr inside(builder, pad_or_crop(builder, everywhere, before, after));
    return {inside.select(pad_or_crop(builder, t.expr(0), before, after), t.expr(2).reshape({}))};
  }
  const Quantization& label = builder.type(x).quant();
  const double value = ((given ? t.real(2) : fallback) - label.zero_point()) * label.scale();
  return {pad_or_crop(builder, x, before, after, value)};
}

Results center_crop_pad(Translation& t) {
  const Shape sizes = t.integers(1);
  element_count(sizes);
  const Axes axes = listed_axes(t, t.ints_attribute("axes"), sizes.size());
  Shape before(t.rank(0));
  Shape after(t.rank(0));
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t growth = sizes[i] - t.shape(0)[axes[i]];
    before[axes[i]] = growth / 2;
    after[axes[i]] = growth - growth / 2;
  }
  return {pad_or_crop(t.builder, t.expr(0), before, after)};
}

/// Both modes: "DCR" has the channels [block, block, C], and "CRD" has [C, block, block].
template <NodeId (*Function)(Builder&, NodeId, int64_t, bool)>
Results rearrange_blocks(Translation& t) {
  return {as_image(t.builder, t.node(0), [&](NodeId image) {
    return Function(t.builder, image, t.int_attribute("blocksize"),
                    t.choice("mode", {"DCR", "CRD"}) == "CRD");
  })};
}

}  // namespace

Mappings movement_mappings() {
  return {
      {"CenterCropPad", center_crop_pad},
      {"Concat", concat},
      {"DepthToSpace", rearrange_blocks<depth_to_space>},
      {"Dropout", {dropout, "Training mode needs a seed, and has the same mask at every run"}},
      {"Expand", expand},
      {"Flatten", flatten_op},
      {"Identity", identity},
      {"Pad", pad},
      {"Reshape", reshape},
      {"Slice", slice},
      {"SpaceToDepth", rearrange_blocks<space_to_depth>},
      {"Split", split_op},
      {"Squeeze", squeeze_op},
      {"Tile", tile_op},
      {"Transpose", transpose},
      {"Unsqueeze", unsqueeze_op},
  };
}

}  // namespace ferrule::onnx
