#include "formats/onnx/spatial.h"

#include "formats/composite_movement.h"

namespace ferrule::onnx {

Shape spatial_extents(const Shape& shape) {
  if (shape.size() < 3 || shape.size() > 5) {
    fail(shape.size() < 3 ? Fault::kInvalid : Fault::kUnsupported,
         "the shape {} is not supported: it needs 1 to 3 spatial axes", to_string(shape));
  }
  return {shape.begin() + 2, shape.end()};
}

NodeId channels_last(Builder& builder, NodeId x) {
  if (spatial_extents(builder.shape(x)).size() == 1) x = unsqueeze(builder, x, Shape{2});
  return move_axis(builder, x, 1, resolve_axis(-1, builder.type(x).rank()));
}

NodeId as_image(Builder& builder, NodeId x, const std::function<NodeId(NodeId)>& body) {
  const NodeId image = body(channels_last(builder, x));
  const NodeId result = move_axis(builder, image, resolve_axis(-1, builder.type(image).rank()), 1);
  return builder.type(x).rank() == 3 ? squeeze(builder, result, {2}) : result;
}

Shape spatial_list(Translation& t, std::string_view name, size_t count, int64_t otherwise) {
  Shape values = t.ints_attribute(name, Shape(count, otherwise));
  require(values.size() == count, "'{}' has {} entries, not {}", name, values.size(), count);
  return values;
}

std::vector<Slide> slides_of(Translation& t, const Shape& sizes) {
  const size_t rank = sizes.size();
  const Shape strides = spatial_list(t, "strides", rank, 1);
  const Shape dilations = spatial_list(t, "dilations", rank, 1);
  const Shape pads = spatial_list(t, "pads", 2 * rank, 0);
  std::vector<Slide> slides;
  for (size_t axis = 0; axis < rank; ++axis) {
    slides.push_back({sizes[axis], strides[axis], dilations[axis], pads[axis], pads[rank + axis]});
    slides.back().output_extent(kMaxElements);  // Validates it.
  }
  return slides;
}

std::vector<Slide> padded_slides_of(Translation& t, const Shape& shape,
                                    const Shape& default_sizes) {
  const Shape extents = spatial_extents(shape);
  const Shape sizes = t.ints_attribute("kernel_shape", default_sizes);
  require(sizes.size() == extents.size(), "'kernel_shape' has {} entries, not {}", sizes.size(),
          extents.size());
  std::vector<Slide> slides = slides_of(t, sizes);
  const std::string_view mode =
      t.choice("auto_pad", {"NOTSET", "", "SAME_UPPER", "SAME_LOWER", "VALID"});
  for (size_t axis = 0; axis < slides.size(); ++axis) {
    if (mode.starts_with("SAME")) slides[axis].pad_same(extents[axis], mode == "SAME_UPPER");
    if (mode == "VALID") slides[axis].pad_before = slides[axis].pad_after = 0;
  }
  return slides;
}

Window window_of(std::span<const Slide> slides) {
  return {slides.size() > 1 ? slides[slides.size() - 2] : Slide{}, slides.back()};
}

}  // namespace ferrule::onnx
