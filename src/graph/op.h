#pragma once

#include <concepts>
#include <memory>
#include <span>
#include <string_view>
#include <utility>

#include "graph/tensor.h"

namespace ferrule {

using Types = std::span<const TensorType>;
using Tensors = std::span<const Tensor>;

/// An operator is a struct of attributes with
///
/// - `kName`;
/// - `infer(inputs)`, which validates the attributes and inputs, throwing an Error if they make no
///   sense, and gives the result's shape and default element type;
/// - `evaluate(inputs, result)`, the plain reference, which may trust what `infer` accepted;
/// - optionally `macs(inputs, result)`, its multiply-accumulates;
/// - optionally `kMovedInputs`, if it only moves the elements of that many leading inputs.
///
/// All other operators compute on the numbers that their inputs stand for, and round once to the
/// result's element type. So one definition serves float, quantized and mixed graphs.
template <class T>
concept Operator = requires(const T& op, Types types, Tensors tensors, const TensorType& result) {
  { T::kName } -> std::convertible_to<std::string_view>;
  { op.infer(types) } -> std::same_as<TensorType>;
  { op.evaluate(tensors, result) } -> std::same_as<Tensor>;
};

/// Any Operator, held immutably.
class Op {
 public:
  /// No operator: the node is an input or a constant.
  Op() = default;

  template <Operator T>
  Op(T op) : self_(std::make_shared<Holder<T>>(std::move(op))), kind_(&Holder<T>::kind) {}

  explicit operator bool() const { return self_ != nullptr; }

  /// The attributes, or null if this is another operator.
  template <class T>
  const T* as() const {
    return self_ && kind_ == &Holder<T>::kind ? &static_cast<const Holder<T>&>(*self_).op : nullptr;
  }

  std::string_view name() const { return self_->name(); }
  TensorType infer(Types inputs) const { return self_->infer(inputs); }
  Tensor evaluate(Tensors inputs, const TensorType& result) const {
    return self_->evaluate(inputs, result);
  }
  int64_t macs(Types inputs, const TensorType& result) const { return self_->macs(inputs, result); }
  size_t moved_inputs() const { return self_->moved_inputs(); }

 private:
  struct Interface {
    virtual ~Interface() = default;
    virtual std::string_view name() const = 0;
    virtual TensorType infer(Types inputs) const = 0;
    virtual Tensor evaluate(Tensors inputs, const TensorType& result) const = 0;
    virtual int64_t macs(Types inputs, const TensorType& result) const = 0;
    virtual size_t moved_inputs() const = 0;
  };

  template <class T>
  struct Holder final : Interface {
    explicit Holder(T held) : op(std::move(held)) {}
    std::string_view name() const override { return T::kName; }
    TensorType infer(Types inputs) const override { return op.infer(inputs); }
    Tensor evaluate(Tensors inputs, const TensorType& result) const override {
      return op.evaluate(inputs, result);
    }
    int64_t macs(Types inputs, const TensorType& result) const override {
      if constexpr (requires { op.macs(inputs, result); }) return op.macs(inputs, result);
      return 0;
    }
    size_t moved_inputs() const override {
      if constexpr (requires { T::kMovedInputs; }) return T::kMovedInputs;
      return 0;
    }
    T op;
    /// Its address stands for T. Rules ask so often that `dynamic_cast` would slow a load.
    static inline char kind = 0;
  };

  std::shared_ptr<const Interface> self_;
  const char* kind_ = nullptr;
};

}  // namespace ferrule
