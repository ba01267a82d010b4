#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "formats/onnx/translation.h"
#include "ops/movement.h"
#include "ops/nms.h"
#include "ops/numbers.h"

// Operators whose results are as large as their inputs' values decide.

namespace ferrule::onnx {
namespace {

Tensor evaluate(const Op& op, const std::vector<Tensor>& inputs) {
  std::vector<TensorType> types;
  for (const Tensor& input : inputs) types.push_back(input.type());
  const TensorType result = op.infer(types);
  validate(result);
  return result.count() == 0 ? Tensor(result) : op.evaluate(inputs, result);
}

Tensor list_of(std::span<const int64_t> integers) {
  return Tensor::from_integers({std::ssize(integers)}, integers);
}

Tensor flattened(const Tensor& x) { return evaluate(Reshape{{x.type().count()}}, {x}); }

/// A tensor as the `element` that ONNX sees in it.
Tensor seen_as(const Tensor& x, const Element& element) {
  if (x.type().element == element) return x;
  if (!element.real()) return x.retyped({element, x.shape()});
  return Convert{}.evaluate({&x, 1}, {element, x.shape()});
}

Results non_zero(Translation& t) {
  return t.compute_sized("non_zero", [element = t.value_element(0)](Tensors inputs) {
    const std::vector<double> values = seen_as(inputs[0], element).reals();
    const Shape& shape = inputs[0].shape();
    const int64_t count = std::ranges::count_if(values, [](double value) { return value != 0; });
    const Tensor result({{DType::kI64}, {std::ssize(shape), count}});
    const std::span coordinates = result.values<int64_t>();
    auto value = values.begin();
    int64_t found = 0;
    for_each_index(shape, [&](const Shape& index) {
      if (*value++ == 0) return;
      for (size_t axis = 0; axis < shape.size(); ++axis)
        coordinates[axis * count + found] = index[axis];
      ++found;
    });
    return std::vector{result};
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

/// For each index along the first axis of `x`, how many distinct slices are less than its own.
std::vector<int64_t> ranks_of(const Tensor& x) {
  const int64_t count = x.shape()[0];
  const int64_t width = x.type().count() / std::max<int64_t>(count, 1);
  return with_number_type({&x, 1}, [&]<class T>(T) {
    const std::vector<T> values = numbers<T>(x);
    const auto less = [&](int64_t i, int64_t j) {
      return std::ranges::lexicographical_compare(
          std::span(values).subspan(i * width, width), std::span(values).subspan(j * width, width),
          [](T a, T b) { return a < b || (std::isnan(b) && !std::isnan(a)); });
    };
    std::vector<int64_t> order(count);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, less);
    std::vector<int64_t> ranks(count);
    for (int64_t i = 1; i < count; ++i)
      ranks[order[i]] = ranks[order[i - 1]] + (less(order[i - 1], order[i]) ? 1 : 0);
    return ranks;
  });
}

Results unique(Translation& t) {
  return t.compute_sized(
      "unique", [picking = Picking(t), sorted = t.flag("sorted", true)](Tensors inputs) {
        const Tensor x = picking.data(inputs);
        Axes order = identity_axes(x.type().rank());
        std::rotate(order.begin(), order.begin() + picking.axis, order.begin() + picking.axis + 1);
        std::vector<int64_t> groups = ranks_of(evaluate(Transpose{order}, {x}));
        if (!sorted) {
          std::map<int64_t, int64_t> renumbered;
          for (int64_t& group : groups)
            group = renumbered.try_emplace(group, std::ssize(renumbered)).first->second;
        }
        std::vector<int64_t> firsts(groups.empty() ? 0 : std::ranges::max(groups) + 1);
        std::vector<int64_t> counts(firsts.size());
        for (int64_t i = 0; i < std::ssize(groups); ++i) {
          if (counts[groups[i]]++ == 0) firsts[groups[i]] = i;
        }
        return std::vector{evaluate(Gather{picking.axis}, {x, list_of(firsts)}), list_of(firsts),
                           list_of(groups), list_of(counts)};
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
      {"NonMaxSuppression", non_max_suppression},
      {"NonZero", non_zero},
      {"Unique", unique},
  };
}

}  // namespace ferrule::onnx
