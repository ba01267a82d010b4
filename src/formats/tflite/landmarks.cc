#include <initializer_list>

#include "formats/composite_indexing.h"
#include "formats/composite_movement.h"
#include "formats/expr.h"
#include "formats/tflite/flexbuffer.h"
#include "formats/tflite/image.h"
#include "ops/common.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/sampling.h"
#include "ops/selection.h"

// MediaPipe's operators that cut a turned region out of a feature map, around some landmarks. A
// point is a row (x, y). A matrix [1, 4, 4] maps the region to the image, acting on (x, y, 0, 1).

namespace ferrule::tflite {
namespace {

Expr numbers(Builder& builder, const Shape& shape, std::initializer_list<double> values) {
  return {builder, builder.constant(Tensor::from_reals({{}, shape}, values))};
}

Expr product(Expr a, Expr b) { return a.with(a.builder().add(MatMul{}, {a, b})); }

Expr columns(Expr x, int64_t start, int64_t count) {
  return x.with(narrow(x.builder(), x, 1, start, count));
}

/// The first input's landmarks, one in each row.
Expr landmarks(const Translation& t) {
  require(t.rank(0) == 3 && t.shape(0)[0] == 1, "the landmarks are {}, not 1xNx2 or 1xNx3",
          to_string(t.shape(0)));
  return {t.builder, squeeze(t.builder, t.node(0), {0})};
}

/// Where the matrix in the second input takes `points`.
Expr transformed(const Translation& t, Expr points) {
  const Expr rows = points.with(narrow(t.builder, t.builder.reshape(t.node(1), {4, 4}), 0, 0, 2));
  return product(points, columns(rows, 0, 2).transpose({1, 0})) + columns(rows, 3, 1).reshape({2});
}

Shape region_size(const FlexMap& options) {
  Shape size{options.integer("output_height"), options.integer("output_width")};
  require(element_count(size) > 0, "the region is empty");
  return size;
}

/// The region is the box around some landmarks that is parallel to the line between two, enlarged.
Results landmarks_to_matrix(const Translation& t) {
  Builder& builder = t.builder;
  const FlexMap options(t.options.custom);
  const Expr points = columns(landmarks(t), 0, 2);
  const auto pick = [&](const Shape& indices) {
    return points.with(builder.add(Gather{0}, {points, builder.constant(list_of(indices))}));
  };
  const Expr line =
      pick({options.integer("right_rotation_idx")}) - pick({options.integer("left_rotation_idx")});
  const Expr angle = columns(line, 1, 1).apply(BinaryKind::kAtan2, columns(line, 0, 1)) -
                     options.real("target_rotation_radians");
  const Expr rotation = angle.apply(UnaryKind::kCos) * numbers(builder, {2, 2}, {1, 0, 0, 1}) +
                        angle.apply(UnaryKind::kSin) * numbers(builder, {2, 2}, {0, -1, 1, 0});

  const Expr upright = product(pick(options.integers("subset_idxs")), rotation);
  const Expr low = upright.apply(Reduce{ReduceKind::kMin, {0}});
  const Expr high = upright.apply(Reduce{ReduceKind::kMax, {0}});
  const Expr span =
      (high - low) * numbers(builder, {2}, {options.real("scale_x"), options.real("scale_y")});
  const Expr corner = product(rotation, ((low + high - span) / 2.0).reshape({2, 1}));
  const Shape size = region_size(options);
  const Expr pixels =
      numbers(builder, {2}, {static_cast<double>(size[1]), static_cast<double>(size[0])});

  const NodeId top =
      builder.add(Concat{1}, {rotation * (span / pixels), builder.filled({2, 1}, 0), corner});
  const NodeId bottom = numbers(builder, {2, 4}, {0, 0, 1, 0, 0, 0, 0, 1});
  return {builder.reshape(builder.add(Concat{0}, {top, bottom}), {1, 4, 4})};
}

Results transform_landmarks(const Translation& t) {
  const Expr all = landmarks(t);
  const Expr moved = transformed(t, columns(all, 0, 2));
  const NodeId depths = columns(all, 2, all.shape()[1] - 2);
  return {t.builder.reshape(t.builder.add(Concat{1}, {moved, depths}), t.shape(0))};
}

/// Whatever lies beyond the centres of the outer pixels is zero.
Results transform_tensor(const Translation& t) {
  Builder& builder = t.builder;
  const Shape& image = image_shape(t, 0);
  const Shape size = region_size(FlexMap(t.options.custom));
  const auto along = [&](int axis) {
    return Expr(builder, positions(builder, size[axis], axis, 3));
  };
  const Expr grid =
      along(1) * numbers(builder, {2}, {1, 0}) + along(0) * numbers(builder, {2}, {0, 1});
  const Expr points = transformed(t, (grid + 0.5).reshape({size[0] * size[1], 2})) - 0.5;

  const Expr last =
      numbers(builder, {2}, {static_cast<double>(image[2] - 1), static_cast<double>(image[1] - 1)});
  const Expr margin =
      points.apply(BinaryKind::kMin, last - points).apply(Reduce{ReduceKind::kMin, {1}});
  const NodeId samples = builder.add(
      SamplePoints{}, {t.node(0), unsqueeze(builder, flip(builder, points, 1), Shape{0})});
  const Expr region =
      margin.apply(BinaryKind::kGreaterEqual, 0.0).select(samples, builder.filled({}, 0));
  return {region.reshape({1, size[0], size[1], image[3]})};
}

}  // namespace

Mappings landmark_mappings() {
  constexpr std::string_view kLimits = "Version 2, for a batch of 1.";
  return {
      {"CUSTOM:Landmarks2TransformMatrix", {landmarks_to_matrix, kLimits}},
      {"CUSTOM:TransformLandmarks", {transform_landmarks, kLimits}},
      {"CUSTOM:TransformTensorBilinear", {transform_tensor, kLimits}},
  };
}

}  // namespace ferrule::tflite
