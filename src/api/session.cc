#include "engine/session.h"

#include <algorithm>
#include <functional>
#include <mutex>
#include <optional>
#include <utility>

#include "api/call.h"
#include "api/loans.h"
#include "api/model.h"
#include "api/options.h"
#include "api/placement.h"
#include "api/tensors.h"

using namespace ferrule;
using namespace ferrule::api;

namespace {

void require_count(std::string_view what, size_t given, size_t wanted) {
  require_argument(given == wanted, "the number of {} is {}, but the model has {}", what, given,
                   wanted);
}

/// Calls `read` on one of the caller's tensors, and blames the caller for what is invalid.
template <class Read>
auto reading(std::string_view role, std::string_view name, Read read) {
  try {
    return read();
  } catch (const Error& error) {
    fail(Fault::kArgument, "{} '{}': {}", role, name, error.what());
  }
}

bool has_fixed_shape(const InputSpec& input) {
  return std::ranges::count(input.shape, kUnbound) == 0;
}

}  // namespace

struct ferrule_session {
 public:
  using Inputs = std::span<const ferrule_tensor>;

  ferrule_session(const ferrule_model& model, const SessionOptions& options)
      : name_(model.name),
        output_names_(model.outputs),
        session_(model.program ? model.program : std::make_shared<Program>(model.file), options),
        inputs_(specs().size()),
        outputs_(output_names_.size()),
        output_types_(output_names_.size()),
        lenders_(output_names_.size()),
        shapes_(specs().size()) {
    for (const InputSpec& spec : specs()) input_types_.push_back({spec.element});
    for (Shape& shape : shapes_) shape.reserve(kMaxRank);
    if (std::ranges::all_of(specs(), has_fixed_shape)) require_shapes();
  }

  /// Calls `body` once it is this thread's turn, and names the model in its errors.
  template <class Body>
  auto in_turn(Body body) {
    const std::scoped_lock turn(mutex_);
    return with_context(name_, body);
  }

  void prepare(Inputs inputs) {
    require_count("inputs", inputs.size(), specs().size());
    std::vector<Shape> shapes(inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      reading("input", specs()[i].name, [&] { read_shape(inputs[i], shapes[i]); });
    }
    session_.prepare(shapes);
    make_current(shapes, std::identity{});
  }

  void run(Inputs inputs, std::span<ferrule_tensor> outputs) {
    bind_inputs(inputs);
    bind_outputs(outputs);
    const Tensors results = session_.run(inputs_, outputs_);
    make_current(inputs_, &Tensor::shape);
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (!outputs_[i]) lenders_[i].lend(results[i], outputs[i]);
    }
  }

  Session& engine() { return session_; }

  const Signature& signature() {
    require_shapes();
    // Preparing makes the session forget which layers its last run reached.
    if (!placement_) placement_ = session_.placement();
    return session_.prepare(shapes_);
  }

  ProfileReport placement() {
    require_shapes();
    return {conditions_of(session_, name_), 0, placement_ ? *placement_ : session_.placement()};
  }

  ProfileReport profile(Inputs inputs, int runs) {
    constexpr int kMaxRuns = 10'000;
    require_argument(runs >= 1 && runs <= kMaxRuns, "{} runs is outside the range 1 to {}", runs,
                     kMaxRuns);
    bind_inputs(inputs);
    Placement timed = session_.profile(inputs_, runs);
    make_current(inputs_, &Tensor::shape);
    return {conditions_of(session_, name_), runs, std::move(timed)};
  }

 private:
  const std::vector<InputSpec>& specs() const { return session_.model().inputs(); }

  void bind_inputs(Inputs inputs) {
    require_count("inputs", inputs.size(), inputs_.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      inputs_[i] =
          reading("input", specs()[i].name, [&] { return view(inputs[i], input_types_[i]); });
    }
  }

  void bind_outputs(std::span<const ferrule_tensor> outputs) {
    require_count("outputs", outputs.size(), outputs_.size());
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i].data == nullptr || outputs[i].buffer != nullptr) {
        outputs_[i] = {};
        lenders_[i].reserve();
        continue;
      }
      outputs_[i] =
          reading("output", output_names_[i], [&] { return view(outputs[i], output_types_[i]); });
    }
  }

  /// Cannot fail, since `shapes_` have room for any rank.
  template <class Items, class ShapeOf>
  void make_current(const Items& items, ShapeOf shape_of) {
    for (size_t i = 0; i < shapes_.size(); ++i) shapes_[i] = std::invoke(shape_of, items[i]);
    has_shapes_ = true;
    placement_.reset();
  }

  void require_shapes() {
    if (has_shapes_) return;
    const std::vector<Shape> shapes = resolve_shapes(session_.model(), {});
    session_.prepare(shapes);
    make_current(shapes, std::identity{});
  }

  std::string name_;
  std::vector<std::string> output_names_;
  std::mutex mutex_;
  Session session_;

  // Views of the caller's tensors, and their types: members, so that a run allocates nothing.
  std::vector<Tensor> inputs_;
  std::vector<TensorType> input_types_;
  std::vector<Tensor> outputs_;  ///< Empty where the output is left to the session.
  std::vector<TensorType> output_types_;
  std::vector<Lender> lenders_;

  bool has_shapes_ = false;
  std::vector<Shape> shapes_;           ///< Of the latest `prepare` or run that succeeded.
  std::optional<Placement> placement_;  ///< At those shapes, if it had to be saved.
};

namespace {

template <class Body>
auto in_turn(ferrule_session* session, Body body) {
  return non_null(session, "session")->in_turn(body);
}

}  // namespace

ferrule_status ferrule_session_create(const ferrule_model* model, const ferrule_options* options,
                                      ferrule_session** session) {
  return create(session, [&] {
    return with_context(non_null(model, "model")->name,
                        [&] { return new ferrule_session(*model, read_options(options)); });
  });
}

ferrule_status ferrule_session_prepare(ferrule_session* session, const ferrule_tensor* inputs,
                                       size_t input_count) {
  return call(
      [&] { in_turn(session, [&] { session->prepare(array(inputs, input_count, "inputs")); }); });
}

ferrule_status ferrule_session_outputs(ferrule_session* session, const ferrule_ports** outputs) {
  return create(outputs, [&] {
    return in_turn(session, [&] {
      const Signature& signature = session->signature();
      return new Ports(signature.outputs, signature.data_dependent);
    });
  });
}

ferrule_status ferrule_session_run(ferrule_session* session, const ferrule_tensor* inputs,
                                   size_t input_count, ferrule_tensor* outputs,
                                   size_t output_count) {
  return call([&] {
    in_turn(session, [&] {
      session->run(array(inputs, input_count, "inputs"), array(outputs, output_count, "outputs"));
    });
  });
}

ferrule_status ferrule_session_reset_state(ferrule_session* session) {
  return call([&] { in_turn(session, [&] { session->engine().reset_state(); }); });
}

ferrule_status ferrule_session_copy_state(ferrule_session* session, ferrule_session* source) {
  return call([&] {
    const auto state =
        in_turn(non_null(source, "source"), [&] { return source->engine().state(); });
    in_turn(session, [&] { session->engine().set_state(state); });
  });
}

ferrule_status ferrule_session_placement(ferrule_session* session,
                                         const ferrule_placement** placement) {
  return create(placement, [&] {
    return new PlacementView(in_turn(session, [&] { return session->placement(); }));
  });
}

ferrule_status ferrule_session_profile(ferrule_session* session, const ferrule_tensor* inputs,
                                       size_t input_count, int32_t runs,
                                       const ferrule_placement** placement) {
  return create(placement, [&] {
    return new PlacementView(in_turn(
        session, [&] { return session->profile(array(inputs, input_count, "inputs"), runs); }));
  });
}

void ferrule_session_free(ferrule_session* session) {
  call([&] { delete session; });
}
