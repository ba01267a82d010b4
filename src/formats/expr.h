#pragma once

#include <concepts>

#include "formats/composite_math.h"

namespace ferrule {

/// A node with its Builder, so that a composite reads as the formula that it is:
/// `x * (x * 1.702).apply(UnaryKind::kSigmoid)`. Every operation adds a node.
class Expr {
 public:
  Expr(Builder& builder, NodeId node) : builder_(&builder), node_(node) {}

  operator NodeId() const { return node_; }
  Builder& builder() const { return *builder_; }
  const Shape& shape() const { return builder_->shape(node_); }

  Expr apply(const Op& op) const { return with(builder_->add(op, {node_})); }
  Expr apply(UnaryKind kind) const { return apply(Unary{kind}); }
  Expr apply(BinaryKind kind, Expr other) const {
    return with(binary(*builder_, kind, node_, other));
  }
  template <std::floating_point Real>
  Expr apply(BinaryKind kind, Real number) const {
    return apply(kind, like(number));
  }

  Expr as(DType dtype) const { return with(builder_->convert(node_, {dtype})); }
  Expr reshape(const Shape& shape) const { return with(builder_->reshape(node_, shape)); }
  Expr transpose(const Axes& order) const { return with(builder_->transpose(node_, order)); }

  /// Chooses by this condition.
  Expr select(NodeId if_true, NodeId if_false) const {
    return with(ferrule::select(*builder_, node_, if_true, if_false));
  }
  /// A constant that can meet this node in arithmetic without changing its type.
  Expr like(double number) const { return with(scalar_like(*builder_, node_, number)); }
  /// Another node of the same graph.
  Expr with(NodeId node) const { return {*builder_, node}; }

 private:
  Builder* builder_;
  NodeId node_;
};

// A NodeId is an integer, so as an operand it does not compile, rather than count as a number.
template <class T>
Expr operator+(Expr a, T b) {
  return a.apply(BinaryKind::kAdd, b);
}
template <class T>
Expr operator-(Expr a, T b) {
  return a.apply(BinaryKind::kSub, b);
}
template <class T>
Expr operator*(Expr a, T b) {
  return a.apply(BinaryKind::kMul, b);
}
template <class T>
Expr operator/(Expr a, T b) {
  return a.apply(BinaryKind::kDiv, b);
}
inline Expr operator-(Expr x) { return x.apply(UnaryKind::kNeg); }

}  // namespace ferrule
