#include "formats/composite_recurrent.h"

#include <utility>

#include "formats/composite_indexing.h"
#include "formats/composite_movement.h"
#include "ops/common.h"
#include "ops/movement.h"

namespace ferrule {

void require_unrollable(int64_t steps) {
  if (steps <= kMaxRecurrentSteps) return;
  fail(Fault::kUnsupported, "{} steps are over the limit of {}", steps, kMaxRecurrentSteps);
}

Unrolled unroll(Builder& builder, NodeId inputs, RecurrentState state, bool reverse,
                std::optional<NodeId> lengths,
                const std::function<RecurrentState(Expr input, const RecurrentState&)>& step) {
  require_rank(builder.type(inputs), 3, "input");
  const int64_t steps = builder.shape(inputs)[0];
  require(steps > 0, "the sequence is empty");
  require_unrollable(steps);
  const auto at = [&](NodeId sequence, int64_t time) {
    return Expr(builder, squeeze(builder, narrow(builder, sequence, 0, time, 1), {0}));
  };
  std::optional<Expr> running;
  if (lengths) {
    const Expr column = Expr(builder, *lengths).reshape({builder.shape(inputs)[1], 1});
    running = Expr(builder, positions(builder, steps, 0, 3)).apply(BinaryKind::kLess, column);
  }

  std::vector<NodeId> outputs(steps);
  for (int64_t i = 0; i < steps; ++i) {
    const int64_t time = reverse ? steps - 1 - i : i;
    RecurrentState next = step(at(inputs, time), state);
    for (size_t k = 0; running && k < next.size(); ++k)
      next[k] = at(*running, time).select(next[k], state[k]);
    state = std::move(next);
    outputs[time] = unsqueeze(builder, state.front(), Shape{0});
  }
  const Expr all(builder, builder.add(Concat{0}, outputs));
  return {running ? running->select(all, all.like(0)) : all, state};
}

}  // namespace ferrule
