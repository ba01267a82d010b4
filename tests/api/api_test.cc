// The C API's ordinary use and its statuses, through libferrule.so.

#include <gmock/gmock.h>

#include <array>
#include <thread>

#include "api/models.h"

namespace ferrule::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

MATCHER_P2(FailsWith, status, words, "") {
  *result_listener << "with the message: " << ferrule_last_error();
  return arg == status && std::string(ferrule_last_error()).find(words) != std::string::npos;
}

auto is_refused(const char* words) { return FailsWith(FERRULE_ERROR_ARGUMENT, words); }

/// The status of loading a model and making a session of it.
ferrule_status start(const std::string& file, const ferrule_options* options = nullptr) {
  ferrule_model* model = nullptr;
  ferrule_session* session = nullptr;
  ferrule_status status = ferrule_model_load_memory(file.data(), file.size(), &model);
  if (status == FERRULE_OK) status = ferrule_session_create(model, options, &session);
  EXPECT_EQ(session != nullptr, status == FERRULE_OK);
  ferrule_model_free(model);
  ferrule_session_free(session);
  return status;
}

TEST(Api, DescribesAModelAndItsOutputsAtTheCurrentShapes) {
  const Model model = load(conv_net({-1, 3, 5, 7}));
  EXPECT_STREQ(model.info().format, "onnx");
  ASSERT_EQ(model.info().inputs->count, 1);
  const ferrule_port& input = *model.info().inputs->items[0];
  EXPECT_STREQ(input.name, "x");
  EXPECT_STREQ(ferrule_dtype_name(input.dtype), "float32");
  EXPECT_THAT(input.shape, ElementsAre(FERRULE_UNKNOWN, 3, 5, 7, 0, 0, 0, 0));
  EXPECT_EQ(input.bytes, FERRULE_UNKNOWN);
  ASSERT_EQ(model.info().output_count, 2);

  const Session session(model);
  const Ports first = session.outputs();
  const Tensor batch(0, Extents{6, 3, 5, 7}, nullptr, 0);
  session.prepare({&batch, 1});
  EXPECT_STREQ(first->items[1]->name, model.info().output_names[1]);
  EXPECT_EQ(first->items[1]->bytes, 8 * sizeof(float));
  EXPECT_EQ(session.outputs()->items[1]->bytes, sizeof(float) * 6 * 8);
}

TEST(Api, RunsShapesAsTheyComeAfterItsModelAndPoolAreFreed) {
  const auto make = [] {
    const ThreadPool pool(2);
    return Session(load(doubler({-1, -1})), {.pool = &pool});
  };
  const Session session = make();
  for (int64_t rows = 1; rows < 40; rows += 3) {
    const std::vector<float> x(rows * 3, 1.5F);
    const std::vector<Tensor> y = session.run(Tensor(x, {rows, 3}));
    EXPECT_THAT(y[0].shape(), ElementsAre(rows, 3));
    EXPECT_THAT(flattened(y), Each(3));
  }
}

TEST(Api, GivesEveryLayerItsPlace) {
  const Extents shape{1, 3, 9, 9};
  const Session session(load(conv_net(shape)), {.threads = 1});
  const Placement placement = session.placement();
  EXPECT_STREQ(placement->verdict, "cpu");
  EXPECT_EQ(placement->threads, 1);
  ASSERT_EQ(placement->layer_count, 3);
  EXPECT_STREQ(placement->layers[0]->op, "Conv");
  EXPECT_EQ(placement->layers[0]->macs, 9 * 9 * 8 * 27);
  EXPECT_EQ(placement->layers[0]->fused_into, -1);
  EXPECT_STREQ(placement->layers[1]->state, "fused");
  EXPECT_EQ(placement->layers[1]->fused_into, 0);
  EXPECT_THAT(to_json(placement), HasSubstr("\"mac_share\""));

  const std::vector<float> x = noise(shape);
  const Tensor input(x, shape);
  EXPECT_GT(session.profile({&input, 1}, 3)->layers[0]->ms, 0);
  EXPECT_THROW(session.profile({&input, 1}, 0), Error);
}

TEST(Api, TellsKindsOfFailureApart) {
  ferrule_model* model = nullptr;
  EXPECT_THAT(ferrule_model_load_file("absent\n.onnx", &model),
              FailsWith(FERRULE_ERROR_FILE, "absent\\x0a.onnx: cannot open"));
  EXPECT_THAT(start(""), FailsWith(FERRULE_ERROR_MODEL, "is empty"));
  EXPECT_THAT(start("<html>"), FailsWith(FERRULE_ERROR_MODEL, "web page"));
  OnnxFile file({2});
  EXPECT_THAT(start(file.bytes({file.node("Levitate", {"x"})})),
              FailsWith(FERRULE_ERROR_UNSUPPORTED, "Levitate"));
  EXPECT_THAT(ferrule_model_with_signature(load(doubler({2})).get(), "other", &model),
              is_refused("other"));
}

TEST(Api, KeepsEachThreadsLastErrorApart) {
  start("<html>");
  std::thread([] {
    EXPECT_STREQ(ferrule_last_error(), "");
    start("");
  }).join();
  EXPECT_THAT(ferrule_last_error(), HasSubstr("web page"));
}

TEST(Api, ChecksOptions) {
  const auto with = [](ferrule_options options) {
    options.size = sizeof options;
    return start(doubler({2}), &options);
  };
  const ThreadPool pool(1);
  const std::array<int32_t, 2> cpus{-1, 1023};
  EXPECT_EQ(with({.backend = "reference"}), FERRULE_OK);
  EXPECT_THAT(with({.backend = "abacus"}), is_refused("abacus"));
  EXPECT_THAT(with({.threads = -1}), is_refused("-1 threads"));
  EXPECT_THAT(with({.pool = pool.get(), .threads = 2}), is_refused("shared pool"));
  EXPECT_THAT(with({.cpu_count = 1}), is_refused("`cpus` is null"));
  EXPECT_THAT(with({.cpus = cpus.data(), .cpu_count = 1}), is_refused("no CPU -1"));
  EXPECT_THAT(with({.cpus = &cpus[1], .cpu_count = 1}), FailsWith(FERRULE_ERROR_SYSTEM, "1023"));
}

TEST(Api, TakesOptionsFromANewerHeaderUnlessTheyAskForSomethingNew) {
  struct {
    ferrule_options known;
    int64_t added;
  } newer{};
  EXPECT_THAT(start(doubler({2}), &newer.known), is_refused("`size` is 0"));
  newer.known.size = sizeof newer;
  EXPECT_EQ(start(doubler({2}), &newer.known), FERRULE_OK);
  newer.added = 1;
  EXPECT_THAT(start(doubler({2}), &newer.known), is_refused("does not have"));
}

TEST(Api, RefusesNullPointers) {
  const Model model = load(doubler({2}));
  const Session session(model);
  ferrule_model* other = model.get();
  ferrule_session* created = nullptr;
  const ferrule_ports* ports = nullptr;
  const ferrule_placement* placement = nullptr;
  const char* json = nullptr;
  ferrule_tensor tensor{};
  for (const ferrule_status status : {
           ferrule_model_load_file(nullptr, &other),
           ferrule_model_load_file("model.onnx", nullptr),
           ferrule_model_load_memory(nullptr, 1, &other),
           ferrule_model_with_signature(nullptr, "name", &other),
           ferrule_model_with_signature(model.get(), nullptr, &other),
           ferrule_pool_create(1, nullptr, 0, nullptr),
           ferrule_session_create(nullptr, nullptr, &created),
           ferrule_session_create(model.get(), nullptr, nullptr),
           ferrule_session_prepare(nullptr, &tensor, 1),
           ferrule_session_prepare(session.get(), nullptr, 1),
           ferrule_session_outputs(nullptr, &ports),
           ferrule_session_outputs(session.get(), nullptr),
           ferrule_session_run(nullptr, &tensor, 1, &tensor, 1),
           ferrule_session_run(session.get(), nullptr, 1, &tensor, 1),
           ferrule_session_run(session.get(), &tensor, 1, nullptr, 1),
           ferrule_session_reset_state(nullptr),
           ferrule_session_placement(nullptr, &placement),
           ferrule_session_profile(session.get(), nullptr, 1, 1, &placement),
           ferrule_placement_json(nullptr, &json),
       }) {
    EXPECT_EQ(status, FERRULE_ERROR_ARGUMENT);
  }
  EXPECT_EQ(other, nullptr);
  EXPECT_EQ(ferrule_model_describe(nullptr), nullptr);
  EXPECT_EQ(ferrule_dtype_name(0), nullptr);
  ferrule_pool_free(nullptr);
  ferrule_ports_free(nullptr);
  ferrule_placement_free(nullptr);
  ferrule_tensor_release(nullptr);
}

TEST(Api, RefusesWrongTensorsAndCarriesOn) {
  const Session session(load(doubler({-1, 2})));
  std::array<float, 8> memory{1, 2, 3, 4};
  const auto run = [&](auto change, size_t inputs = 1, size_t outputs = 1) {
    ferrule_tensor in{FERRULE_FLOAT32, 2, {2, 2}, memory.data(), 16};
    ferrule_tensor out{FERRULE_FLOAT32, 2, {2, 2}, &memory[4], 16};
    change(in, out);
    return ferrule_session_run(session.get(), &in, inputs, &out, outputs);
  };
  const auto nothing = [](auto&, auto&) {};
  auto* const odd = reinterpret_cast<char*>(memory.data()) + 1;
  EXPECT_THAT(run(nothing, 0, 1), is_refused("inputs is 0"));
  EXPECT_THAT(run(nothing, 1, 0), is_refused("outputs is 0"));
  EXPECT_THAT(run([](auto& in, auto&) { in.dtype = FERRULE_INT32; }), is_refused("is int32"));
  EXPECT_THAT(run([](auto& in, auto&) { in.dtype = 99; }), is_refused("unknown dtype"));
  EXPECT_THAT(run([](auto& in, auto&) { in.rank = 9; }), is_refused("9 axes"));
  EXPECT_THAT(run([](auto& in, auto&) { in.rank = -1; }), is_refused("-1 axes"));
  EXPECT_THAT(run([](auto& in, auto&) { in.shape[1] = 1; }), is_refused("2x1"));
  EXPECT_THAT(run([](auto& in, auto&) { in.shape[0] = -1; }), is_refused("input 'x'"));
  EXPECT_THAT(run([](auto& in, auto&) { in.shape[0] = INT64_MAX; }), is_refused("input 'x'"));
  EXPECT_THAT(run([](auto& in, auto&) { in.bytes = 15; }), is_refused("needs 16"));
  EXPECT_THAT(run([](auto& in, auto&) { in.data = nullptr; }), is_refused("no data"));
  EXPECT_THAT(run([&](auto& in, auto&) { in.data = odd; }), is_refused("not aligned"));
  EXPECT_THAT(run([](auto&, auto& out) { out.bytes = 15; }), is_refused("needs 16"));
  EXPECT_THAT(run([](auto&, auto& out) { out.dtype = FERRULE_INT8; }), is_refused("is int8"));
  EXPECT_THAT(run([&](auto&, auto& out) { out.data = &memory[3]; }), is_refused("overlaps"));
  EXPECT_THAT(run([](auto&, auto& out) { out.shape[0] = 1; }), is_refused("1x2"));
  EXPECT_EQ(run(nothing), FERRULE_OK);
  EXPECT_THAT(memory, ElementsAre(1, 2, 3, 4, 2, 4, 6, 8));
}

}  // namespace
}  // namespace ferrule::testing
