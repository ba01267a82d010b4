#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "passes/patterns.h"
#include "passes/rules.h"

namespace ferrule {
namespace {

constexpr size_t kTerms = 4;
using Coefficients = std::array<double, kTerms>;  ///< From the constant up.

/// A cubic in `variable`, which `nodes` compute.
struct Polynomial {
  Coefficients terms{};
  std::optional<NodeId> variable;
  std::vector<NodeId> nodes;

  /// Exporters write these constants with as few as five digits.
  bool is(const Coefficients& expected) const {
    return std::ranges::equal(terms, expected, [](double term, double wanted) {
      return std::abs(term - wanted) <= 1e-5 * std::abs(wanted);
    });
  }
};

std::optional<Polynomial> combine(BinaryKind kind, Polynomial a, const Polynomial& b) {
  if (a.variable && b.variable && a.variable != b.variable) return {};
  Coefficients terms{};
  for (size_t i = 0; i < kTerms; ++i) {
    if (kind == BinaryKind::kAdd) {
      terms[i] = a.terms[i] + b.terms[i];
    } else if (kind == BinaryKind::kDiv && !b.variable) {
      terms[i] = a.terms[i] / b.terms[0];
    } else if (kind == BinaryKind::kMul) {
      for (size_t j = 0; j < kTerms; ++j) {
        if (i + j < kTerms) {
          terms[i + j] += a.terms[i] * b.terms[j];
        } else if (a.terms[i] * b.terms[j] != 0) {
          return {};
        }
      }
    } else {
      return {};
    }
  }
  a.nodes.insert(a.nodes.end(), b.nodes.begin(), b.nodes.end());
  return Polynomial{terms, a.variable ? a.variable : b.variable, std::move(a.nodes)};
}

/// Multiplies out the arithmetic that ends in `id`. What cannot be is its variable.
Polynomial expand(const Patch& patch, NodeId id, int depth = 6) {
  if (const auto scalar = patch.scalar(id)) return {{*scalar}};
  std::optional<Polynomial> result;
  const auto input = [&](size_t i) { return expand(patch, patch[id].inputs[i], depth - 1); };
  if (depth > 0 && is_inner(patch, id)) {
    if (const auto* binary = patch.as<Binary>(id)) {
      result = combine(binary->kind, input(0), input(1));
    } else if (inner_unary(patch, id, UnaryKind::kSquare)) {
      const Polynomial base = input(0);
      result = combine(BinaryKind::kMul, base, base);
    }
  }
  if (!result) return {{0, 1}, id};
  result->nodes.push_back(id);
  return *result;
}

/// The GELU that has `(1 + curve(argument)) / 2` as its gate.
std::optional<UnaryKind> gelu_of(UnaryKind curve, const Polynomial& argument) {
  const double slope = std::sqrt(2 / std::numbers::pi);
  if (curve == UnaryKind::kErf && argument.is({0, 1 / std::numbers::sqrt2})) {
    return UnaryKind::kGelu;
  }
  if (curve == UnaryKind::kTanh && argument.is({0, slope, 0, 0.044715 * slope})) {
    return UnaryKind::kGeluTanh;
  }
  return {};
}

}  // namespace

Outcome recognize_gelu(Patch& patch) {
  const TensorType& type = patch.root().type;
  if (!is_binary(patch, patch.id(), BinaryKind::kMul) || !type.element.real()) return {};
  for (const size_t side : {0, 1}) {
    const Polynomial gate = expand(patch, patch.input(side));
    if (!gate.variable || !gate.is({gate.terms[1], gate.terms[1]})) continue;
    const NodeId curve = *gate.variable;
    if (!patch.as<Unary>(curve) || !is_inner(patch, curve)) continue;
    const Polynomial argument = expand(patch, patch[curve].inputs[0]);
    const Polynomial factor = expand(patch, patch.input(1 - side));
    const std::optional<UnaryKind> kind = gelu_of(patch.as<Unary>(curve)->kind, argument);
    if (!kind || factor.variable != argument.variable || !factor.is({0, factor.terms[1]})) continue;
    if (!factor.variable || patch.shape(*factor.variable) != type.shape) continue;

    std::vector<NodeId> nodes{curve, patch.id()};
    for (const Polynomial* part : {&gate, &argument, &factor}) {
      nodes.insert(nodes.end(), part->nodes.begin(), part->nodes.end());
    }
    Builder& builder = patch.replacing(nodes);
    const NodeId gelu = builder.add(Unary{*kind}, {*factor.variable}, Element{});
    const NodeId gain = builder.filled({}, 2 * gate.terms[1] * factor.terms[1]);
    return builder.add(Binary{BinaryKind::kMul}, {gelu, gain}, type.element);
  }
  return {};
}

}  // namespace ferrule
