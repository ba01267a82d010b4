#include "formats/onnx/control_flow.h"

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include "base/error.h"
#include "formats/control_flow.h"
#include "ops/movement.h"

namespace ferrule::onnx {
namespace {

const Subgraph& subgraph(const Subgraphs& subgraphs, std::string_view name) {
  const auto found = subgraphs.find(name);
  require(found != subgraphs.end(), "the subgraph '{}' is missing", name);
  return found->second;
}

/// `body`, whose first `varying` parameters change between calls, and whose others are the
/// captures.
Callee loop_body(const NodeProto& node, const Translation& t, const Subgraph& body,
                 size_t varying) {
  std::vector<Tensor> fixed = constants_from(t, node.inputs.size());
  fixed.insert(fixed.begin(), varying, {});
  return {body.block, fixed};
}

/// The operands, with those in [first, last) in the form that they take in every iteration.
Operands::List loop_operands(const Translation& t, size_t first, size_t last) {
  Operands::List operands(t.input_count());
  for (size_t i = 0; i < operands.size(); ++i) {
    const bool varies = i >= first && i < last;
    operands[i] = varies ? t.builder.convert(t.value(i), t.value_element(i)) : t.optional(i);
  }
  return operands;
}

/// What the iterations give for some outputs of a body, to be stacked along a new first axis.
class Stacks {
 public:
  explicit Stacks(std::span<const ValueInfoProto> outputs) : stacks_(outputs.size()) {
    for (size_t i = 0; i < outputs.size(); ++i) {
      // These count only if there is no iteration.
      TensorType& item = stacks_[i].item;
      if (outputs[i].data_type != 0) item.element = computed_as({dtype_of(outputs[i].data_type)});
      item.shape = outputs[i].shape.value_or(Shape{});
      declared_ = declared_ && outputs[i].data_type != 0 && outputs[i].shape &&
                  std::ranges::count(item.shape, kUnbound) == 0;
      std::ranges::replace(item.shape, kUnbound, 0);
    }
  }

  /// Takes the types of the items from the last of `results`, in case there is no iteration.
  void expect(Types results) {
    for (auto type = results.end() - std::ssize(stacks_); Stack & stack : stacks_) {
      stack.item = {{type->dtype()}, type->shape};
      ++type;
    }
  }

  /// Whether the body should be asked for types, as it has not run and declares too little.
  bool lack_types() const { return count_ == 0 && !declared_; }

  /// Takes the last of an iteration's `results`.
  void push(Tensors results) {
    ++count_;
    for (auto item = results.end() - std::ssize(stacks_); Stack & stack : stacks_) {
      const TensorType type{{item->dtype()}, item->shape()};
      if (count_ == 1) stack.item = type;
      require(type == stack.item, "one iteration gives {}, and another {}", to_string(stack.item),
              to_string(type));
      element_count(Shape{count_, type.count()});
      stack.bytes.insert(stack.bytes.end(), item->bytes().begin(), item->bytes().end());
      ++item;
    }
  }

  void append_to(std::vector<Tensor>& results) const {
    for (const Stack& stack : stacks_) {
      TensorType type = stack.item;
      type.shape.insert(type.shape.begin(), count_);
      std::ranges::copy(stack.bytes, results.emplace_back(type).data());
    }
  }

 private:
  struct Stack {
    TensorType item;
    std::vector<std::byte> bytes;
  };
  std::vector<Stack> stacks_;
  int64_t count_ = 0;
  bool declared_ = true;
};

Results if_op(const NodeProto& node, Translation& t, const Subgraphs& subgraphs) {
  require(node.inputs.size() == 1, "takes 1 input, not {}", node.inputs.size());
  const Subgraph& yes = subgraph(subgraphs, "then_branch");
  const Subgraph& no = subgraph(subgraphs, "else_branch");
  const size_t outputs = t.output_count();
  require(yes.block->results.size() == outputs && no.block->results.size() == outputs,
          "its branches must each give {} outputs", outputs);
  return branch(t, yes.block, no.block);
}

int64_t trip_count(const Tensor& limit) {
  if (!limit) return std::numeric_limits<int64_t>::max();
  require(limit.type().count() == 1, "the trip count has the shape {}, but must be one number",
          to_string(limit.shape()));
  return std::max<int64_t>(limit.integers().front(), 0);
}

/// Whether a Loop's body only hands its condition on.
bool never_breaks(const GraphProto& body) {
  const std::string_view given = body.inputs[1].name;
  const std::string_view result = body.outputs.front().name;
  return given == result || std::ranges::any_of(body.nodes, [&](const NodeProto& node) {
           return node.op == "Identity" && node.inputs == std::vector{given} &&
                  node.outputs == std::vector{result};
         });
}

/// A scalar, unless the body declares a list of one.
Shape single_shape(const ValueInfoProto& input) {
  return input.shape && input.shape->size() == 1 ? Shape{1} : Shape{};
}

// The node takes (trip count, condition, carried...) and gives (carried..., stacked...). Its body
// takes (iteration, condition, carried...) and gives (condition, carried..., items...).
Results loop(const NodeProto& node, Translation& t, const Subgraphs& subgraphs) {
  const Subgraph& body = subgraph(subgraphs, "body");
  const size_t varying = node.inputs.size();
  require(varying >= 2 && body.proto->inputs.size() >= 2 &&
              body.block->results.size() == t.output_count() + 1 && t.output_count() + 2 >= varying,
          "its inputs and outputs do not match its body's");
  const auto work = [callee = loop_body(node, t, body, varying), varying, &proto = *body.proto,
                     counted = never_breaks(*body.proto),
                     empty = Stacks(std::span(body.proto->outputs).subspan(varying - 1))](
                        Tensors inputs, Caller& caller) {
    const int64_t trips = trip_count(inputs[0]);
    const auto counter = [&](int64_t i) {
      return Tensor::from_integers(single_shape(proto.inputs[0]), {&i, 1});
    };
    std::vector<Tensor> arguments(inputs.begin(), inputs.end());
    if (!inputs[1]) {
      arguments[1] =
          Tensor::from_reals({{DType::kBool}, single_shape(proto.inputs[1])}, std::array{1.0});
    }
    if (counted && is_true(arguments[1])) caller.iterate(trips);
    Stacks stacks = empty;
    for (int64_t i = 0; i < trips && is_true(arguments[1]); ++i) {
      if (!counted) caller.iterate(1);
      arguments[0] = counter(i);
      const std::vector<Tensor> results = callee(caller, arguments);
      std::copy_n(results.begin(), varying - 1, arguments.begin() + 1);
      stacks.push(results);
    }
    if (stacks.lack_types()) {
      arguments[0] = counter(0);
      if (const auto types = callee.result_types(arguments)) stacks.expect(*types);
    }
    arguments.resize(varying);
    arguments.erase(arguments.begin(), arguments.begin() + 2);
    stacks.append_to(arguments);
    return arguments;
  };
  return Operands(t.assembler(), loop_operands(t, 2, varying)).interlude("loop", work);
}

/// Converts between a sequence as Scan has it, and one that runs forward along its first axis.
class ScanOrder {
 public:
  ScanOrder(Translation& t, const std::string& prefix, size_t count)
      : builder_(t.builder),
        axes_(t.ints_attribute(prefix + "axes", Shape(count))),
        backward_(t.ints_attribute(prefix + "directions", Shape(count))) {
    require(axes_.size() == count && backward_.size() == count,
            "{0}axes and {0}directions must have {1} entries", prefix, count);
  }

  NodeId to_forward(size_t index, NodeId x) const {
    return reversed(index, builder_.transpose(x, leading(index, x)));
  }
  NodeId from_forward(size_t index, NodeId x) const {
    return builder_.transpose(reversed(index, x), inverse(leading(index, x)));
  }

 private:
  Axes leading(size_t index, NodeId x) const {
    Axes axes = identity_axes(builder_.type(x).rank());
    const auto axis = axes.begin() + resolve_axis(axes_[index], axes.size());
    std::rotate(axes.begin(), axis, axis + 1);
    return axes;
  }

  NodeId reversed(size_t index, NodeId x) const {
    const Shape& shape = builder_.shape(x);
    if (backward_[index] == 0 || shape[0] == 0) return x;
    return builder_.add(Slice::along(shape, 0, {shape[0] - 1, shape[0], -1}), {x});
  }

  Builder& builder_;
  Shape axes_;
  Shape backward_;
};

Tensor item_of(const Tensor& sequence, int64_t index) {
  const TensorType type{sequence.type().element,
                        {sequence.shape().begin() + 1, sequence.shape().end()}};
  return Tensor::borrow(type, sequence.bytes().subspan(index * type.bytes(), type.bytes()), {});
}

/// The extent of the first axis, which all of `sequences` must share.
int64_t common_length(Tensors sequences) {
  for (const Tensor& sequence : sequences) {
    require(sequence.type().rank() > 0, "a sequence is a scalar");
    require(sequence.shape()[0] == sequences[0].shape()[0], "its sequences have {} and {} items",
            sequences[0].shape()[0], sequence.shape()[0]);
  }
  return sequences[0].shape()[0];
}

/// Runs a Scan's body over sequences that go forward along their first axes.
struct Scanner {
  Callee callee;
  size_t carried;
  size_t varying;
  Stacks empty;

  std::vector<Tensor> operator()(Tensors inputs, Caller& caller) const {
    const int64_t length = common_length(inputs.subspan(carried, varying - carried));
    caller.iterate(length);
    std::vector<Tensor> arguments(inputs.begin(), inputs.end());
    Stacks stacks = empty;
    for (int64_t step = 0; step < length; ++step) {
      for (size_t i = carried; i < varying; ++i) arguments[i] = item_of(inputs[i], step);
      const std::vector<Tensor> given = callee(caller, arguments);
      std::copy_n(given.begin(), carried, arguments.begin());
      stacks.push(given);
    }
    arguments.resize(carried);
    stacks.append_to(arguments);
    return arguments;
  }
};

/// In opset 8, a list of lengths comes first, and everything else has an axis of the batch in
/// front.
Results scan_batch(Translation& t, const Subgraph& body, const Scanner& scanner) {
  if (t.has(0)) refuse("a list of lengths");
  Operands::List operands = loop_operands(t, 1, scanner.varying + 1);
  operands.erase(operands.begin());
  const auto work = [scanner, empty = Stacks(body.proto->outputs)](Tensors inputs, Caller& caller) {
    const int64_t batch = common_length(inputs.first(scanner.varying));
    caller.iterate(batch);
    std::vector<Tensor> arguments(inputs.begin(), inputs.end());
    Stacks stacks = empty;
    for (int64_t item = 0; item < batch; ++item) {
      for (size_t i = 0; i < scanner.varying; ++i) arguments[i] = item_of(inputs[i], item);
      stacks.push(scanner(arguments, caller));
    }
    arguments.clear();
    stacks.append_to(arguments);
    return arguments;
  };
  return Operands(t.assembler(), std::move(operands)).interlude("loop", work);
}

// The node takes (carried..., sequences...) and gives (carried..., stacked...). Its body takes and
// gives the same, with one item of each sequence and stack.
Results scan(const NodeProto& node, Translation& t, const Subgraphs& subgraphs) {
  const Subgraph& body = subgraph(subgraphs, "body");
  const bool batched = t.opset() < 9;
  const size_t varying = node.inputs.size() - (batched && !node.inputs.empty() ? 1 : 0);
  const auto sequences = static_cast<size_t>(t.int_attribute("num_scan_inputs"));
  const size_t carried = varying - sequences;
  require(sequences > 0 && sequences <= varying && carried <= t.output_count() &&
              body.block->results.size() == t.output_count(),
          "its inputs and outputs do not match its body's");
  const Scanner scanner{loop_body(node, t, body, varying), carried, varying,
                        Stacks(std::span(body.proto->outputs).subspan(carried))};
  if (batched) return scan_batch(t, body, scanner);

  const ScanOrder input_order(t, "scan_input_", sequences);
  const ScanOrder output_order(t, "scan_output_", t.output_count() - carried);

  Operands::List operands = loop_operands(t, 0, varying);
  const Operands plain(t.assembler(), operands);
  for (size_t i = carried; i < varying; ++i) {
    operands[i] = input_order.to_forward(i - carried, plain.node(i));
  }
  const Operands forward(t.assembler(), std::move(operands));
  Results results = forward.interlude("loop", scanner);
  for (size_t i = carried; i < results.size(); ++i) {
    results[i] = output_order.from_forward(i - carried, results[i]);
  }
  return results;
}

}  // namespace

const std::map<std::string_view, ControlFlow>& control_flow_mappings() {
  static const std::map<std::string_view, ControlFlow> kAll{
      {"If", if_op},
      {"Loop", loop},
      {"Scan", {scan, "In opset 8, without `sequence_lens` or `directions`"}},
  };
  return kAll;
}

}  // namespace ferrule::onnx
