// When sessions compile, and what they keep. The models are blocks that count their translations.

#include "engine/session.h"

#include <gmock/gmock.h>

#include <array>

#include "base/error.h"
#include "formats/control_flow.h"
#include "ops/elementwise.h"
#include "ops/movement.h"

namespace ferrule {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

using Translate = std::function<Results(const Operands&)>;

Tensor floats(const std::vector<double>& values) {
  return Tensor::from_reals({{}, {std::ssize(values)}}, values);
}

/// Takes a vector "x" and any state. Each layer reads the one before it, and then those.
class ChainModel final : public Model {
 public:
  explicit ChainModel(const std::vector<Translate>& steps, std::vector<Tensor> state = {})
      : builds(steps.size()), state_(std::move(state)) {
    for (size_t i = 0; i <= state_.size(); ++i) block_->parameters.push_back(block_->add_value(""));
    ValueId last = 0;
    for (const Translate& step : steps) {
      const size_t index = layers_.size();
      layers_.push_back({.name = "step", .op = "Test", .index = static_cast<LayerId>(index)});
      Instruction instruction{layers_.back(), {last}, {block_->add_value("")}};
      for (const ValueId parameter : block_->parameters) instruction.inputs.emplace_back(parameter);
      instruction.translate = [this, index, step](const Operands& t) {
        Results results = step(t);
        ++builds.at(index);
        return results;
      };
      last = instruction.outputs[0];
      block_->instructions.push_back(instruction);
    }
    block_->results.assign(1 + state_.size(), last);
  }

  std::string_view format() const override { return "test"; }
  const std::vector<InputSpec>& inputs() const override { return inputs_; }
  std::vector<std::string> output_names() const override { return {"y"}; }
  std::vector<Layer> layers() const override { return layers_; }
  std::map<std::string, std::string> metadata() const override { return {}; }
  const Blob& file() const override { return file_; }
  Entry entry() const override { return {make_routine(block_), state_}; }

  std::vector<int> builds;

 private:
  std::shared_ptr<Block> block_ = std::make_shared<Block>();
  std::vector<InputSpec> inputs_{{"x", {}, {kUnbound}}};
  std::vector<Layer> layers_;
  std::vector<Tensor> state_;
  Blob file_;
};

Results negate(const Operands& t) { return {t.builder.add(Unary{UnaryKind::kNeg}, {t.node(0)})}; }

Results add_state(const Operands& t) { return {t.builder.add(Binary{}, {t.node(0), t.node(2)})}; }

/// The element at the index that the model's input starts with.
Results pick(const Operands& t) {
  const auto index = static_cast<int64_t>(t.constant(1).reals().front());
  return {t.builder.add(Slice::along(t.shape(0), 0, {index, 1}), {t.node(0)})};
}

std::vector<double> run(Session& session, const std::vector<double>& x) {
  return session.run(std::array{floats(x)})[0].reals();
}

TEST(Session, SessionsOfAProgramShareTheirPlans) {
  const auto model = std::make_shared<ChainModel>(std::vector<Translate>{negate});
  const auto program = std::make_shared<Program>(model);
  Session first(program, {.threads = 1});
  Session second(program, {.threads = 1});
  for (Session* session : {&first, &second, &first}) {
    EXPECT_THAT(run(*session, {1}), ElementsAre(-1));
    EXPECT_THAT(run(*session, {1, 2}), ElementsAre(-1, -2));
  }
  EXPECT_EQ(model->builds[0], 2);
  Session other(program, {.backend = "reference", .threads = 1});
  run(other, {1});
  EXPECT_EQ(model->builds[0], 3);
}

TEST(Session, KeepsOnlyAFewLargePlans) {
  const auto heavy = [](const Operands& t) -> Results {
    const NodeId indices = t.builder.convert(t.node(0), {DType::kI32});
    return {t.builder.add(Gather{}, {t.builder.filled({1 << 20}, 1), indices})};
  };
  const auto model = std::make_shared<ChainModel>(std::vector<Translate>{heavy});
  Session session(model, {.threads = 1});
  for (const int size : {1, 2, 3, 4, 1, 2, 3, 4}) run(session, std::vector<double>(size));
  EXPECT_EQ(model->builds[0], 4);
  for (const int size : {5, 6, 7, 8, 1}) run(session, std::vector<double>(size));
  EXPECT_EQ(model->builds[0], 9);
}

TEST(Session, ANewValueRebuildsOnlyTheLayerThatAsksForIt) {
  const auto model = std::make_shared<ChainModel>(std::vector<Translate>{negate, pick, negate});
  Session session(model, {.threads = 1});
  EXPECT_TRUE(session.prepare(std::array{Shape{3}}).data_dependent);
  EXPECT_THAT(run(session, {1, 5, 7}), ElementsAre(5));
  EXPECT_THAT(run(session, {2, 5, 7}), ElementsAre(7));
  EXPECT_THAT(run(session, {1, 5, 7}), ElementsAre(5));
  EXPECT_THAT(model->builds, ElementsAre(1, 2, 1));
}

TEST(Session, KeepsAllThePlansOfALongRun) {
  const auto model = std::make_shared<ChainModel>(std::vector<Translate>(1000, pick));
  Session session(model, {.threads = 1});
  for (int i = 0; i < 2; ++i) EXPECT_THAT(run(session, {0}), ElementsAre(0));
  EXPECT_THAT(model->builds, ::testing::Each(1));
}

TEST(Session, AFailureToCompileLeavesThePlacement) {
  Session session(std::make_shared<ChainModel>(std::vector<Translate>{add_state},
                                               std::vector{floats({10, 20})}),
                  {.threads = 1});
  run(session, {1, 2});
  EXPECT_THROW(run(session, {1, 2, 3}), Error);
  EXPECT_EQ(session.placement().layers[0].state, LayerState::kRan);
}

TEST(Session, AResultThatIsHeldSurvivesAndCanBeFedBack) {
  Session session(std::make_shared<ChainModel>(std::vector<Translate>{negate}), {.threads = 1});
  std::vector<Tensor> held;
  Tensors results = session.run(std::array{floats({1})});
  for (int i = 0; i < 6; ++i) {
    held.push_back(results[0]);
    results = session.run(results);
  }
  for (size_t i = 0; i < held.size(); ++i) EXPECT_EQ(held[i].reals()[0], i % 2 == 0 ? -1 : 1);
}

TEST(Session, StateOutlastsRunsButNotFailuresProfilesOrAReset) {
  Session session(std::make_shared<ChainModel>(std::vector<Translate>{add_state},
                                               std::vector{floats({10, 20})}),
                  {.threads = 1});
  EXPECT_THAT(run(session, {1, 2}), ElementsAre(11, 22));
  EXPECT_THROW(run(session, {1, 2, 3}), Error);
  session.profile(std::array{floats({5, 5})}, 3);
  EXPECT_THAT(run(session, {1, 2}), ElementsAre(12, 24));
  session.reset_state();
  EXPECT_THAT(run(session, {1, 2}), ElementsAre(11, 22));
}

TEST(Session, EachRunHasALimitOnIterations) {
  const auto count_down = [](const Operands& t) {
    return t.interlude("loop", [](Tensors inputs, Caller& caller) {
      for (auto left = static_cast<int>(inputs[0].reals()[0]); left > 0; --left) caller.iterate(1);
      return std::vector{inputs[0]};
    });
  };
  Session session(std::make_shared<ChainModel>(std::vector<Translate>{count_down, count_down}),
                  {.threads = 2, .max_iterations = 10});
  EXPECT_THAT([&] { run(session, {6}); },
              ThrowsMessage<Error>(HasSubstr("limit of 10 iterations")));
  EXPECT_THAT(run(session, {5}), ElementsAre(5));
}

}  // namespace
}  // namespace ferrule
