#include "formats/onnx/einsum.h"

#include <algorithm>
#include <cctype>
#include <functional>
#include <map>

#include <string>

#include "base/error.h"
#include "formats/composite_math.h"
#include "formats/composite_movement.h"
#include "ops/matmul.h"
#include "ops/movement.h"

namespace ferrule::onnx {
namespace {

constexpr size_t kMaxOperands = 64;
/// The labels of the axes that an ellipsis stands for, which line up at the end.
constexpr std::string_view kEllipsisLabels = "01234567";
static_assert(kEllipsisLabels.size() == kMaxRank);

bool has(std::string_view labels, char label) {
  return labels.find(label) != std::string_view::npos;
}

template <class Predicate>
std::string those_of(std::string labels, Predicate keep) {
  std::erase_if(labels, std::not_fn(keep));
  return labels;
}

/// One label for each axis, where an ellipsis stands for `count` axes.
std::string expand(std::string_view term, int64_t count) {
  std::string labels(term);
  const size_t dots = labels.find("...");
  if (dots != std::string::npos) labels.erase(dots, 3);
  require(std::ranges::all_of(labels, [](unsigned char c) { return std::isalpha(c); }),
          "the term '{}' is malformed", term);
  if (dots != std::string::npos && count > 0)
    labels.insert(dots, kEllipsisLabels.substr(kMaxRank - count));
  return labels;
}

struct Term {
  NodeId node;
  std::string labels;
};

class Contraction {
 public:
  explicit Contraction(Builder& builder) : builder_(builder) {}

  /// Notes the extents of the term's labels.
  void declare(const Term& term) {
    const Shape& shape = builder_.shape(term.node);
    require(term.labels.size() == shape.size(), "{} labels do not fit the shape {}",
            term.labels.size(), to_string(shape));
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      int64_t& extent = extents_.try_emplace(term.labels[axis], 1).first->second;
      extent = broadcast({extent}, {shape[axis]}).front();
    }
  }

  /// Drops the axes that only broadcast, and takes the diagonal where a label is repeated.
  Term simplify(Term term) {
    for (auto axis = static_cast<int>(term.labels.size()); axis-- > 0;) {
      if (builder_.shape(term.node)[axis] == extents_.at(term.labels[axis])) continue;
      term.node = squeeze(builder_, term.node, {axis});
      term.labels.erase(axis, 1);
    }
    for (auto axis = static_cast<int>(term.labels.size()); axis-- > 0;) {
      const auto first = static_cast<int>(term.labels.find(term.labels[axis]));
      if (first == axis) continue;
      const int64_t extent = extents_.at(term.labels[axis]);
      term.labels.erase(axis, 1);
      Shape shape = shape_of(term.labels);
      shape[first] *= extent;
      const NodeId square = builder_.reshape(move_axis(builder_, term.node, axis, first), shape);
      term.node = builder_.add(Slice::along(shape, first, {0, extent, extent + 1}), {square});
    }
    return term;
  }

  /// The term with its axes in the order of `labels`, summed over its others.
  NodeId arrange(const Term& term, const std::string& labels) {
    const std::string summed = those_of(term.labels, [&](char c) { return !has(labels, c); });
    const auto axes_of = [&](const std::string& listed) {
      Axes axes;
      for (const char label : listed) axes.push_back(static_cast<int>(term.labels.find(label)));
      return axes;
    };
    const NodeId total = summed.empty()
                             ? term.node
                             : builder_.add(Reduce{ReduceKind::kSum, axes_of(summed)}, {term.node});
    return builder_.reshape(builder_.transpose(total, axes_of(labels + summed)), shape_of(labels));
  }

  /// The product, summed over every label that is not `needed` later.
  Term multiply(const Term& a, const Term& b, const std::string& needed) {
    const std::string batch =
        those_of(a.labels, [&](char c) { return has(b.labels, c) && has(needed, c); });
    const std::string inner =
        those_of(a.labels, [&](char c) { return has(b.labels, c) && !has(needed, c); });
    const std::string rows =
        those_of(a.labels, [&](char c) { return !has(b.labels, c) && has(needed, c); });
    const std::string columns =
        those_of(b.labels, [&](char c) { return !has(a.labels, c) && has(needed, c); });
    const auto matrices = [&](const Term& term, const std::string& down,
                              const std::string& across) {
      return builder_.reshape(arrange(term, batch + down + across),
                              {count_of(batch), count_of(down), count_of(across)});
    };
    const std::vector<NodeId> factors{matrices(a, rows, inner), matrices(b, inner, columns)};
    const NodeId product =
        builder_.add(inner.empty() ? Op(Binary{BinaryKind::kMul}) : MatMul{}, factors);
    const std::string labels = batch + rows + columns;
    return {builder_.reshape(product, shape_of(labels)), labels};
  }

 private:
  Shape shape_of(const std::string& labels) const {
    Shape shape;
    for (const char label : labels) shape.push_back(extents_.at(label));
    return shape;
  }
  int64_t count_of(const std::string& labels) const { return element_count(shape_of(labels)); }

  Builder& builder_;
  std::map<char, int64_t> extents_;
};

/// The result's labels: those after the arrow, or else the ellipsis and then those that occur once.
std::string result_labels(std::string_view equation, const std::string& all) {
  const std::string ellipsis =
      those_of(std::string(kEllipsisLabels), [&](char c) { return has(all, c); });
  const size_t arrow = equation.find("->");
  if (arrow == std::string::npos) {
    std::string once =
        those_of(all, [&](char c) { return !has(ellipsis, c) && std::ranges::count(all, c) == 1; });
    std::ranges::sort(once);
    return ellipsis + once;
  }
  std::string labels = expand(equation.substr(arrow + 2), std::ssize(ellipsis));
  for (const char label : labels) {
    require(has(all, label) && std::ranges::count(labels, label) == 1,
            "the result's label '{}' is repeated, or on no operand", label);
  }
  return labels;
}

}  // namespace

NodeId einsum(Builder& builder, std::string_view equation, std::span<const NodeId> operands) {
  require(operands.size() <= kMaxOperands, "{} operands are over the limit of {}", operands.size(),
          kMaxOperands);
  const std::string compact = those_of(std::string(equation), [](char c) { return c != ' '; });
  std::string_view rest = std::string_view(compact).substr(0, compact.find("->"));
  require(std::ranges::count(rest, ',') + 1 == std::ssize(operands),
          "the equation '{}' does not have {} terms", equation, operands.size());

  Contraction contraction(builder);
  std::vector<Term> terms;
  std::string all;
  for (const NodeId operand : operands) {
    const std::string_view text = rest.substr(0, rest.find(','));
    rest.remove_prefix(std::min(text.size() + 1, rest.size()));
    terms.push_back({operand, expand(text, std::ssize(builder.shape(operand)) + 3 -
                                               std::max<int64_t>(std::ssize(text), 3))});
    contraction.declare(terms.back());
    all += terms.back().labels;
  }
  const std::string result = result_labels(compact, all);

  Term product = contraction.simplify(terms.front());
  for (size_t i = 1; i < terms.size(); ++i) {
    std::string needed = result;
    for (const Term& later : std::span(terms).subspan(i + 1)) needed += later.labels;
    product = contraction.multiply(product, contraction.simplify(terms[i]), needed);
  }
  return contraction.arrange(product, result);
}

}  // namespace ferrule::onnx
