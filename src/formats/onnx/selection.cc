#include "ops/selection.h"

#include <algorithm>

#include "formats/onnx/translation.h"
#include "ops/movement.h"
#include "ops/nms.h"

// Operators whose results are as large as their inputs' values decide.

namespace ferrule::onnx {
namespace {

Tensor flattened(const Tensor& x) { return evaluate(Reshape{{x.type().count()}}, {x}); }

/// A tensor as the `element` that ONNX sees in it.
Tensor seen_as(const Tensor& x, const Element& element) {
  if (x.type().element == element) return x;
  if (!element.real()) return x.retyped({element, x.shape()});
  return Convert{}.evaluate({&x, 1}, {element, x.shape()});
}

Results non_zero_op(Translation& t) {
  return t.compute_sized("non_zero", [element = t.value_element(0)](Tensors inputs) {
    return std::vector{non_zero(seen_as(inputs[0], element))};
  });
}

/// The first input, and the axis that the operator picks along. With no axis it is flattened.
struct Picking {
  explicit Picking(Translation& t)
      : element(t.value_element(0)),
        flat(!t.has_attribute("axis")),
        axis(flat ? 0 : t.axis("axis", 0)) {}

  Tensor data(Tensors inputs) const {
    return seen_as(flat ? flattened(inputs[0]) : inputs[0], element);
  }

  Element element;
  bool flat;
  int axis;
};

Results compress(Translation& t) {
  require(t.rank(1) == 1, "the condition is {}, not a list", to_string(t.shape(1)));
  return t.compute_sized("compress", [picking = Picking(t)](Tensors inputs) {
    const std::vector<int64_t> condition = inputs[1].integers();
    std::vector<int64_t> kept;
    for (int64_t i = 0; i < std::ssize(condition); ++i) {
      if (condition[i] != 0) kept.push_back(i);
    }
    return std::vector{evaluate(Gather{picking.axis}, {picking.data(inputs), list_of(kept)})};
  });
}

Results unique_op(Translation& t) {
  const bool sorted = t.flag("sorted", true);
  return t.compute_sized("unique", [picking = Picking(t), sorted](Tensors inputs) {
    return unique(picking.data(inputs), picking.axis, sorted);
  });
}

/// Boxes given by their centres and sizes, as corners.
Tensor corners_of(const Tensor& centred) {
  Tensor corners(centred.type());
  const std::span from = centred.values<float>();
  const std::span to = corners.values<float>();
  for (size_t i = 0; i < to.size(); ++i) {
    to[i] = i % 4 < 2 ? from[i] - from[i + 2] / 2 : from[i - 2] + from[i] / 2;
  }
  return corners;
}

Results non_max_suppression(Translation& t) {
  const Shape& shape = t.shape(1);
  require(shape.size() == 3 && t.shape(0) == Shape{shape[0], shape[2], 4},
          "boxes of {} do not fit scores of {}", to_string(t.shape(0)), to_string(shape));
  return t.compute_sized("non_max_suppression", [centred =
                                                     t.flag("center_point_box")](Tensors inputs) {
    const auto number = [&](size_t index, double otherwise) {
      const bool given = index < inputs.size() && inputs[index] && inputs[index].type().count() > 0;
      return given ? inputs[index].reals().front() : otherwise;
    };
    const Tensor given = seen_as(inputs[0], {});
    const Tensor boxes = centred ? corners_of(given) : given;
    const Tensor scores = seen_as(inputs[1], {});
    const int64_t classes = scores.shape()[1];
    const int64_t count = scores.shape()[2];
    const double limit = number(2, 0);
    const Suppression rule{
        static_cast<float>(number(3, 0)), static_cast<float>(number(4, Suppression{}.min_score)),
        limit > 0 ? static_cast<int64_t>(std::min<double>(limit, kMaxElements)) : 0};
    require(rule.max_iou >= 0 && rule.max_iou <= 1, "the overlap threshold {} is outside 0 to 1",
            rule.max_iou);

    std::vector<int64_t> selected;
    for (int64_t row = 0; row * count < scores.type().count(); ++row) {
      const std::span own = boxes.values<float>().subspan(row / classes * count * 4, count * 4);
      for (const int64_t box : suppress(own, &scores.values<float>()[row * count], 1, rule)) {
        selected.insert(selected.end(), {row / classes, row % classes, box});
      }
    }
    return std::vector{Tensor::from_integers({std::ssize(selected) / 3, 3}, selected)};
  });
}

}  // namespace

Mappings selection_mappings() {
  return {
      {"Compress", compress},
      {"NonMaxSuppression",
       {non_max_suppression, "Compares up to 2^30 pairs of boxes for each class"}},
      {"NonZero", non_zero_op},
      {"Unique", unique_op},
  };
}

}  // namespace ferrule::onnx
