"""libferrule_ep.so inside ONNX Runtime. Each operator's own test also goes through it."""

import copy
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import hosts
import numpy as np
import onnx
import onnxruntime
import pytest
from agreement import assert_near
from onnx_cases import f32, i8, integers, reals
from onnx_models import build, given, op, run_onnx_runtime

LEVELS = pytest.mark.parametrize(
    "level", [hosts.LEVEL.ORT_DISABLE_ALL, hosts.LEVEL.ORT_ENABLE_ALL], ids=["plain", "optimized"]
)


def conv(x, weights=None):
    return op("Conv", x, reals(4, 4, 3, 3) if weights is None else weights, pads=[1] * 4)


def unsupported(x):
    return op("MaxRoiPool", x, f32([[0, 0, 0, 4, 5]]), pooled_shape=[3, 2])


def image():
    return given(reals(1, 4, 6, 5))


def typed(root, opset=21):
    model, inputs = build(root, opset)
    run_onnx_runtime(model, inputs)
    return model, inputs


def interrupted():
    return typed(conv(op("Relu", unsupported(conv(image())))))


def parsed(graph, functions=""):
    header = '<ir_version: 10, opset_import: ["": 21, "local": 1]>'
    return onnx.parser.parse_model(header + graph + functions)


def with_open_shapes(model):
    for port in model.graph.input:
        for axis in 0, 2, 3:
            port.type.tensor_type.shape.dim[axis].dim_param = f"{port.name}_{axis}"
    return model


def alone(model, inputs):
    return hosts.outputs(hosts.session(model, plugged=False), inputs)


def assert_same(model, inputs, *level, **options):
    assert_near(
        hosts.outputs(hosts.session(model, *level, **options), inputs), alone(model, inputs)
    )


@LEVELS
def test_a_whole_model_is_one_partition_and_logs_nothing(level, report, capfd):
    assert_same(*typed(op("Relu", conv(conv(image())))), level, report=report)
    content = hosts.read(report)
    assert (content["host"], content["host_layers"]) == ("ONNX Runtime", 0)
    assert (content["placement"]["partitions"], content["runs"]) == (1, 1)
    assert [x["state"] for x in content["layers"]] == ["ran", "ran", "fused"]
    assert hosts.log_lines(capfd) == []


@LEVELS
def test_an_unsupported_operator_stays_with_the_host_and_is_named(level, report, capfd):
    assert_same(*interrupted(), level, report=report)
    assert hosts.log_lines(capfd) == [
        "ferrule: ONNX Runtime keeps 1 of 4 layers (25%), and Ferrule has 2 partitions. "
        "1 MaxRoiPool: Ferrule does not have this operator"
    ]
    content = hosts.read(report)
    assert [(x["name"], x["backend"]) for x in content["layers"]] == [
        ("Conv0", "cpu"),
        ("MaxRoiPool1", "host"),
        ("Relu2", "cpu"),
        ("Conv3", "cpu"),
    ]
    assert content["placement"]["boundary_bytes"] == 4 * 4 * (6 * 5 + 3 * 2)


def test_a_model_with_nothing_for_ferrule_is_logged_too(report, capfd):
    assert_same(*typed(unsupported(image())), report=report)
    [line] = hosts.log_lines(capfd)
    assert "1 of 1 layer (100%), and Ferrule has 0 partitions" in line


@pytest.mark.parametrize("open_shapes", [False, True])
def test_a_refused_form_of_a_known_operator_stays_too(open_shapes, report):
    noisy = op("Dropout", conv(image()), f32(1e-9), np.bool_(True))
    model, inputs = typed(conv(noisy))
    assert_same(with_open_shapes(model) if open_shapes else model, inputs, report=report)
    [(kind, reason)] = hosts.left(report)
    assert kind == "Dropout"
    assert "not supported" in reason


def test_four_spatial_axes_are_refused_even_if_their_extents_are_open(report):
    model, inputs = typed(op("Conv", given(reals(1, 2, 3, 3, 3, 3)), reals(2, 2, 2, 2, 2, 2)))
    assert_same(with_open_shapes(model), inputs, report=report)
    assert "spatial axes" in dict(hosts.left(report))["Conv"]


def test_an_open_first_axis_need_not_work_as_1(report):
    model = parsed("""g (float[n, 3] x) => (float[m, 6] y) <int64[2] shape = {-1, 6}> {
        y = Reshape(x, shape)
    }""")
    assert_same(model, {"x": reals(4, 3)}, report=report)
    assert hosts.left(report) == []


def test_float64_keeps_its_precision(report):
    model, inputs = typed(op("Sub", given(np.float64([1.7e9 + 5])), np.float64(1.7e9)))
    assert hosts.session(model, report=report).run(None, inputs)[0].tolist() == [5]
    assert hosts.reasons(report) == {hosts.FLOAT64}


def test_a_recurrent_layer_of_open_length_takes_any():
    model, _ = typed(
        op("RNN", given(reals(2, 1, 3)), reals(1, 2, 3), reals(1, 2, 2), hidden_size=2)
    )
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "steps"
    assert_same(model, {"input0": reals(5000, 1, 3)})


def test_sequences_and_strings_stay_with_the_host(report):
    model = parsed("""g (float[4, 2] x) => (float[4, 2] y) {
        a = Neg(x)
        parts = SplitToSequence(a)
        same = Identity(parts)
        b = ConcatFromSequence<axis = 0>(same)
        text = Cast<to = 8>(b)
        c = Cast<to = 1>(text)
        y = Abs(c)
    }""")
    assert_same(model, {"x": reals(4, 2)}, report=report)
    assert [x["backend"] for x in hosts.read(report)["layers"]] == ["cpu", *["host"] * 5, "cpu"]


def test_a_host_layer_on_one_input_needs_no_second_partition(report):
    small = given(reals(1, 4, 3, 2))
    assert_same(*typed(op("Add", conv(small), unsupported(image()))), report=report)
    assert hosts.read(report)["placement"]["partitions"] == 1


@LEVELS
def test_weights_stay_constants_in_every_partition(level, report):
    shared = op("Neg", op("DequantizeLinear", integers(i8, 4, 4, 3, 3), f32(0.01)))
    assert_same(*typed(conv(unsupported(conv(image(), shared)), shared)), level, report=report)
    content = hosts.read(report)
    assert content["placement"]["boundary_bytes"] == 4 * 4 * (6 * 5 + 3 * 2)
    assert {x["state"] for x in content["layers"] if x["op"] == "Neg"} <= {"folded"}


def test_quantized_tensors_cross_a_boundary_as_bytes(report):
    def rounded(x):
        return op("DequantizeLinear", op("QuantizeLinear", x, f32(0.25)), f32(0.25))

    skip = rounded(image())
    pooled = op("GlobalMaxPool", rounded(unsupported(skip)))
    assert_same(*typed(rounded(op("Add", skip, rounded(pooled)))), report=report)
    assert hosts.read(report)["placement"]["boundary_bytes"] == 4 * (5 * 6 * 5 + 4 * 3 * 2)


@LEVELS
def test_shapes_may_change_from_run_to_run(level, report):
    model, _ = interrupted()
    session = hosts.session(with_open_shapes(model), level, report=report)
    assert hosts.read(report)["layers"][0]["evidence"] == "predicted"
    for shape in (1, 4, 6, 5), (2, 4, 9, 7), (1, 4, 6, 5):
        assert_near(hosts.outputs(session, feed := {"input0": reals(*shape)}), alone(model, feed))
        assert hosts.read(report)["layers"][0]["macs"] == np.prod(shape) * 36


def test_a_shape_that_does_not_fit_is_an_error_for_that_run_alone():
    model = parsed("g (float[n] a, float[m] b) => (float[k] y) { y = Add(a, b) }")
    session = hosts.session(model)
    with pytest.raises(Exception, match=r"layer 0 'y' \(Add\)"):
        session.run(None, {"a": reals(2), "b": reals(3)})
    feed = {"a": reals(3), "b": reals(3)}
    assert_near(hosts.outputs(session, feed), alone(model, feed))


def test_sizes_may_depend_on_data():
    model, _ = typed(op("NonZero", op("Relu", given(reals(12)))))
    session = hosts.session(model)
    for x in reals(12), -np.ones(12, f32), reals(12):
        assert_near(hosts.outputs(session, {"input0": x}), alone(model, {"input0": x}))


@LEVELS
def test_subgraphs_are_claimed_apart(level, report, capfd):
    model = parsed("""g (float[3] x, int64 n) => (float[3] y) <float[3] w = {1, 2, 3}> {
        a = Neg(x)
        b = Loop(n, , x) <body = step (int64 i, bool go, float[3] s) => (bool on, float[3] t) {
            on = Identity(go)
            u = Mul(s, w)
            t = Add(u, a)
        }>
        y = Abs(b)
    }""")
    assert_same(model, {"x": reals(3), "n": np.array(4)}, level, report=report)
    assert hosts.left(report) == [("Loop", hosts.CONTROL_FLOW)]
    assert {"Mul", "Add"} <= {x["op"] for x in hosts.read(report)["layers"][3:]}
    assert len(hosts.log_lines(capfd)) == 1


@LEVELS
def test_functions_are_taken_once_the_host_has_expanded_them(level, report, capfd):
    model = parsed(
        "g (float[3] x) => (float[3] y) { a = Neg(x) y = local.twice(a) }",
        '<domain: "local", opset_import: ["": 21]> twice (p) => (q) { q = Add(p, p) }',
    )
    assert_same(model, {"x": reals(3)}, level, report=report)
    content = hosts.read(report)
    assert (content["host_layers"], content["placement"]["partitions"]) == (0, 1)
    assert hosts.log_lines(capfd) == []


def test_the_report_has_the_files_layers_in_the_files_order(tmp_path, report):
    """The host drops the Constant and the Identity, and folds the Mul into the Conv."""
    scale = op("Constant", value=onnx.numpy_helper.from_array(reals(4, 1, 1)))
    model, inputs = typed(op("Abs", unsupported(op("Identity", op("Mul", conv(image()), scale)))))
    onnx.save(model, path := tmp_path / "model.onnx")
    assert_same(path, inputs, hosts.LEVEL.ORT_ENABLE_ALL, report=report)
    content = hosts.read(report)
    assert content["model"] == str(path)
    assert [(x["name"], x["state"], x["backend"]) for x in content["layers"]] == [
        ("Conv0", "ran", "cpu"),
        ("Constant1", "folded", "cpu"),
        ("Mul2", "folded", "cpu"),
        ("Identity3", "folded", "cpu"),
        ("MaxRoiPool4", "ran", "host"),
        ("Abs5", "ran", "cpu"),
    ]


def test_external_data_is_taken_from_the_host(tmp_path):
    model, inputs = typed(conv(image()))
    expected = alone(model, inputs)
    path = tmp_path / "model.onnx"
    onnx.save(model, path, save_as_external_data=True, size_threshold=0)
    assert_near(hosts.outputs(hosts.session(path), inputs), expected)


def test_a_run_may_replace_an_initializer_that_is_also_an_input():
    model, inputs = typed(op("Mul", conv(image()), f32([2])))
    for tensor in model.graph.initializer:
        model.graph.input.append(onnx.helper.make_tensor_value_info(tensor.name, 1, tensor.dims))
    session = hosts.session(model)
    weights = onnx.numpy_helper.to_array(model.graph.initializer[0]).copy()

    def check(**replaced):
        assert_near(hosts.outputs(session, inputs | replaced), alone(model, inputs | replaced))

    check()
    check(constant0=weights)
    weights += 1
    check(constant0=weights)
    check(constant1=f32([5]))
    check()


def test_an_output_may_be_bound_to_an_inputs_memory():
    model, _ = typed(op("Transpose", given(state := reals(5, 5))))
    session, expected = hosts.session(model), state.T.copy()
    value = onnxruntime.OrtValue.ortvalue_from_numpy(state)
    binding = session.io_binding()
    binding.bind_ortvalue_input("input0", value)
    binding.bind_ortvalue_output("Transpose0", value)
    session.run_with_iobinding(binding)
    np.testing.assert_array_equal(value.numpy(), expected)


def test_a_failed_compile_leaves_the_graph_to_the_host(report, capfd):
    assert_same(*typed(op("Abs", conv(image()))), max_workspace=1, report=report)
    [reason] = hosts.reasons(report)
    assert reason.startswith("its partition failed to compile")
    [line] = hosts.log_lines(capfd)
    assert reason in line


def test_an_unknown_option_is_an_error():
    with pytest.raises(Exception, match="Ferrule has no option 'thread'"):
        hosts.session(interrupted()[0], thread=2)


def test_the_cache_is_keyed_on_weights_and_attributes(tmp_path, report):
    def source_of(model):
        assert_same(model, inputs, cache_dir=tmp_path / "cache", report=report)
        return hosts.read(report)["plan_source"]

    model, inputs = typed(op("LeakyRelu", conv(image()), alpha=0.5))
    assert [source_of(model) for _ in range(2)] == ["model", "cache"]
    retrained, steeper = copy.deepcopy(model), copy.deepcopy(model)
    retrained.graph.initializer[0].raw_data = reals(4, 4, 3, 3).tobytes()
    steeper.graph.node[1].attribute[0].f = 2
    assert [source_of(retrained), source_of(steeper)] == ["model", "model"]


@pytest.mark.parametrize("threads", [1, 2])
def test_threads_share_a_session(threads, report):
    model = with_open_shapes(interrupted()[0])
    session = hosts.session(model, threads=threads, report=report)
    feeds = [{"input0": reals(1, 4, 20 + i, 30)} for i in range(4)]

    def check(feed):
        expected = alone(model, feed)
        for _ in range(30):
            assert_near(hosts.outputs(session, feed), expected)

    with ThreadPoolExecutor(len(feeds)) as pool:
        list(pool.map(check, feeds))


def test_sessions_may_outlive_the_librarys_registration(tmp_path):
    model, inputs = typed(op("Neg", given(f32([1, 2]))))
    onnx.save(model, path := tmp_path / "model.onnx")
    script = f"""
import numpy, onnxruntime as ort
sessions = []
for _ in range(3):
    ort.register_execution_provider_library("ferrule", {hosts.PROVIDER!r})
    options = ort.SessionOptions()
    options.add_provider_for_devices(
        [x for x in ort.get_ep_devices() if x.ep_vendor == "Ferrule"], {{}})
    sessions.append(ort.InferenceSession({str(path)!r}, options, enable_fallback=0))
    ort.unregister_execution_provider_library("ferrule")
del sessions[0]
print(*(x.run(None, {{{next(iter(inputs))!r}: numpy.float32([1, 2])}})[0] for x in sessions))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == (
        "[-1. -2.] [-1. -2.]\n"
    )
