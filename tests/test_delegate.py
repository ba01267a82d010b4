"""libferrule_delegate.so inside LiteRT. Each operator's own test also goes through it."""

import ctypes
import gc
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import hosts
import numpy as np
import pytest
from agreement import assert_near
from ai_edge_litert.interpreter import Interpreter
from interpreters import invoke
from tflite_models import Graph, build, given, handle, litert, op, options, serialize
from tflite_support import (
    OPTIMIZED,
    REFERENCE,
    SAME,
    XNNPACK,
    f32,
    i8,
    reseed,
    values,
    weights_and_bias,
    window,
)

setup_function = reseed


def conv(x, weights=None, dtype=f32):
    filters, bias = weights_and_bias(dtype, 4, 3, 3, 4)
    return op("CONV_2D", x, weights or filters, bias, options=window("Conv2D", SAME))


def unsupported(x):
    """It spreads the pixels out."""
    return op("DILATE", x, [1, 2, 2, 1], np.zeros((), x.like.array.dtype))


def image(dtype=f32):
    return given(values(dtype, 1, 6, 5, 4))


def interrupted():
    return build(conv(op("RELU", unsupported(conv(image())))))


def resized(inputs, *shape):
    return {name: values(f32, *shape).array for name in inputs}


def interpreter_of(model, *delegates, **more):
    interpreter = Interpreter(
        model_content=serialize(model), experimental_delegates=delegates, **more
    )
    interpreter.allocate_tensors()
    return interpreter


def assert_same(model, inputs, kernels=REFERENCE, **more):
    assert_near(litert(model, kernels, [hosts.delegate(**more)])(inputs), litert(model)(inputs))


def test_a_whole_model_is_one_partition_and_logs_nothing(report, capfd):
    assert_same(*build(op("RELU", conv(conv(image())))), report=report)
    content = hosts.read(report)
    assert (content["host"], content["host_layers"], content["verdict"]) == ("TFLite", 0, "cpu")
    assert (content["placement"]["partitions"], content["placement"]["boundary_bytes"]) == (1, 0)
    assert [(x["state"], x["fused_into"]) for x in content["layers"]][1:] == [
        ("ran", None),
        ("fused", 1),
    ]
    assert hosts.log_lines(capfd) == []


def test_an_unsupported_operator_stays_with_the_host_and_is_named(report, capfd):
    assert_same(*interrupted(), report=report)
    assert hosts.log_lines(capfd) == [
        "ferrule: TFLite keeps 1 of 4 layers (25%), and Ferrule has 2 partitions. "
        "1 DILATE: Ferrule does not have this operator"
    ]
    content = hosts.read(report)
    assert [(x["index"], x["op"], x["backend"]) for x in content["layers"]] == [
        (0, "CONV_2D", "cpu"),
        (1, "DILATE", "host"),
        (2, "RELU", "cpu"),
        (3, "CONV_2D", "cpu"),
    ]
    assert content["layers"][1]["name"].startswith("dilate")
    assert content["layers"][3]["macs"] == 11 * 9 * 4 * 36
    assert content["placement"]["boundary_bytes"] == 4 * 4 * (6 * 5 + 11 * 9)


def test_a_refused_form_of_a_known_operator_stays_too(report):
    """Nine axes are one too many."""
    tall = op("RESHAPE", op("NEG", given(values(f32, 2, 3))), [1] * 7 + [2, 3])
    model, inputs = build(op("RESHAPE", tall, [6]))
    model.subgraphs[0].tensors[3].shape = [1] * 7 + [2, 3]
    assert_same(model, inputs, report=report)
    assert hosts.left(report) == [("RESHAPE", "rank 9 is over the limit of 8")] * 2


def test_strings_stay_with_the_host(report):
    model, _ = build(op("GATHER", given(values(f32, 3)), op("ABS", given([-2, 0]))))
    for tensor in model.subgraphs[0].tensors[0], model.subgraphs[0].tensors[-1]:
        tensor.type = 5
    inputs = {"input0": np.array([b"a", b"bc", b"d"]), "input1": np.int32([-2, 0])}
    [picked] = litert(model, delegates=[hosts.delegate(report=report)])(inputs).values()
    assert picked.tolist() == [b"d", b"a"]
    [(kind, reason)] = hosts.left(report)
    assert kind == "GATHER"
    assert "strings are not supported" in reason


def test_an_option_newer_than_the_declared_version_is_left_to_the_host(report):
    """An older host's struct ends before it, and what lies there could be anything."""
    how = options("StridedSlice", offset=True)
    model, inputs = build(op("STRIDED_SLICE", given(values(f32, 9)), [2], [3], [1], options=how))
    model.operatorCodes[0].version = 1
    assert_same(model, inputs, report=report)
    assert "declares version 1" in dict(hosts.left(report))["STRIDED_SLICE"]


def test_float16_weights_stay_constants_in_every_partition(report):
    def widened(*shape):
        return op("DEQUANTIZE", values(f32, *shape).array.astype(np.float16), like=f32(0))

    shared = widened(4, 3, 3, 4)
    first = conv(image(), shared)
    spread = op("DILATE", first, [1, 2, 2, 1], widened())
    assert_same(*build(conv(conv(spread, shared), widened(4, 3, 3, 4))), report=report)
    assert hosts.left(report) == [
        ("DEQUANTIZE", hosts.CONSTANT),
        ("DILATE", hosts.NO_SUCH_OPERATOR),
    ]
    ours = [x for x in hosts.read(report)["layers"] if x["backend"] == "cpu"]
    assert {x["state"] for x in ours if x["op"] == "DEQUANTIZE"} == {"folded"}
    assert hosts.read(report)["placement"]["boundary_bytes"] == 4 * 4 * (6 * 5 + 11 * 9)


def test_constants_and_inner_tensors_may_be_outputs():
    inner = conv(image())
    constant = op("NEG", values(f32, 3))
    assert_same(*build(Graph([inner, constant, op("ABS", unsupported(inner))])))


def test_quantized_partitions_keep_their_scales():
    model, inputs = build(conv(unsupported(conv(image(i8), dtype=i8)), dtype=i8))
    assert_near(litert(model, delegates=[hosts.delegate()])(inputs), litert(model)(inputs), 2)


@pytest.mark.parametrize("kernels", [REFERENCE, XNNPACK], ids=["plain", "xnnpack"])
def test_resizes_are_followed(kernels, report, capfd):
    model, inputs = interrupted()
    ours, theirs = litert(model, kernels, [hosts.delegate(report=report)]), litert(model)
    for shape in (1, 6, 5, 4), (2, 9, 3, 4), (1, 6, 5, 4), (1, 30, 31, 4):
        assert_near(ours(feed := resized(inputs, *shape)), theirs(feed))
        assert hosts.read(report)["layers"][0]["macs"] == np.prod(shape) * 36
    assert len(hosts.log_lines(capfd)) == 1


def test_a_resize_may_change_the_rank():
    model, inputs = build(op("ABS", given(values(f32, 4))))
    assert_same(model, resized(inputs, 2, 1, 3))


def test_a_shape_that_does_not_fit_is_an_error_that_can_be_undone():
    model, inputs = build(conv(image()))
    run = litert(model, delegates=[hosts.delegate()])
    with pytest.raises(RuntimeError, match=r"ferrule: layer 0 .*CONV_2D"):
        run(resized(inputs, 1, 6, 5, 3))
    assert_near(run(inputs), litert(model)(inputs))


def test_sizes_may_depend_on_data():
    x = given(values(f32, 12))
    places = op("WHERE", op("GREATER", x, f32(0), like=np.bool_(0)), like=np.int64(0))
    kept = op("GATHER_ND", x, places)
    model, inputs = build(Graph([places, op("NEG", op("DILATE", kept, [2], f32(0)))]))
    ours, theirs = litert(model, XNNPACK, [hosts.delegate()]), litert(model)
    for _ in range(4):
        assert_near(ours(feed := resized(inputs, 12)), theirs(feed))


def test_a_result_may_be_empty():
    x = given(values(f32, 4))
    places = op("WHERE", op("GREATER", x, f32(0), like=np.bool_(0)), like=np.int64(0))
    model, _ = build(op("NEG", op("GATHER_ND", x, places)))
    run = litert(model, delegates=[hosts.delegate()])
    for numbers in [-1, -2, -3, -4], [1, -2, 3, -4], [0, 0, 0, 0]:
        [result] = run({"input0": f32(numbers)}).values()
        assert result.tolist() == [-n for n in numbers if n > 0]


def test_an_open_first_axis_need_not_work_as_1(report):
    model, inputs = build(op("RESHAPE", given(values(f32, 4, 3)), [-1, 6]))
    model.subgraphs[0].tensors[0].shape = [1, 3]
    model.subgraphs[0].tensors[0].shapeSignature = [-1, 3]
    assert_same(model, inputs, report=report)
    assert hosts.left(report) == []


def test_float64_keeps_its_precision(report):
    model, inputs = build(op("CAST", given(np.int64([123456789])), like=np.float64(0)))
    [result] = litert(model, delegates=[hosts.delegate(report=report)])(inputs).values()
    assert result.tolist() == [123456789]
    assert hosts.reasons(report) == {hosts.FLOAT64}


def test_a_main_graph_that_only_calls_gets_one_line_with_its_callees(capfd):
    yes, no = (Graph([op(kind, given(values(f32, 3)))]) for kind in ("ABS", "NEG"))
    how = options("If", thenSubgraphIndex=yes, elseSubgraphIndex=no)
    x = given(values(f32, 3))
    assert_same(*build(op("IF", given(np.bool_([1])), x, options=how, like=x)))
    [line] = hosts.log_lines(capfd)
    assert "1 of 3 layers" in line


def test_suppression_has_its_shapes_before_a_run():
    boxes, scores = given(values(f32, 20, 4)), given(values(f32, 20))
    like = (np.int32(0), np.int32(0))
    model, _ = build(op("NON_MAX_SUPPRESSION_V4", boxes, scores, 7, f32(0.5), f32(0), like=like))
    ports = interpreter_of(model, hosts.delegate()).get_output_details()
    assert [port["shape"].tolist() for port in ports] == [[7], []]


def test_a_delegate_may_come_after_allocation():
    """By then the host has made SHAPE's result a constant of its own, which a resize outdates."""
    x = image()
    shape = op("SHAPE", x, options=options("Shape", outType=2), like=np.int32(0))
    counts = op("DILATE", shape, [1], 0)
    model, inputs = build(op("RESHAPE", conv(x), counts))
    interpreter = interpreter_of(model, experimental_op_resolver_type=OPTIMIZED)
    delegate = hosts.delegate()
    interpreter._interpreter.ModifyGraphWithDelegate(delegate._get_native_delegate_pointer())
    interpreter.resize_tensor_input(interpreter.get_input_details()[0]["index"], [2, 3, 7, 4])
    interpreter.allocate_tensors()
    assert_near(invoke(interpreter, feed := resized(inputs, 2, 3, 7, 4)), litert(model)(feed))


def test_layers_that_an_earlier_delegate_has_are_reported(report, capfd):
    model, inputs = build(op("ABS", conv(image())))
    assert_near(
        litert(model, delegates=[hosts.delegate(), hosts.delegate(report=report)])(inputs),
        litert(model)(inputs),
    )
    assert [x["device"] for x in hosts.read(report)["layers"]] == ["unknown"] * 2
    [line] = hosts.log_lines(capfd)
    assert "2 of 2 layers" in line
    assert "another delegate" in line


def test_state_stays_with_the_host_and_all_subgraphs_share_a_line(report, capfd):
    start = Graph([], effects=(op("ASSIGN_VARIABLE", handle("sum"), f32([1, 2]), outputs=0),))
    once = op("CALL_ONCE", options=options("CallOnce", initSubgraphIndex=start), outputs=0)
    total = op("ADD", op("READ_VARIABLE", handle("sum"), like=f32(0)), given(f32([3, 4])))
    keep = op("ASSIGN_VARIABLE", handle("sum"), total, outputs=0)
    model, inputs = build(Graph([op("NEG", total)], effects=(once, keep)))
    ours, theirs = litert(model, delegates=[hosts.delegate(report=report)]), litert(model)
    for _ in range(3):
        assert_near(ours(inputs), theirs(inputs))
    assert hosts.reasons(report) == {hosts.STATE}
    assert len(hosts.read(report)["layers"]) == sum(len(x.operators) for x in model.subgraphs)
    assert len(hosts.log_lines(capfd)) == 1


def test_a_failed_compile_leaves_the_graph_to_the_host(report, capfd):
    assert_same(*build(op("ABS", conv(image()))), XNNPACK, max_workspace=1, report=report)
    [reason] = hosts.reasons(report)
    assert re.match("its partition failed to compile: .* workspace of 1 bytes", reason)
    [line] = hosts.log_lines(capfd)
    assert reason in line


def test_names_cannot_command_the_terminal(capfd):
    model, inputs = interrupted()
    for tensor in model.subgraphs[0].tensors[1:]:
        tensor.name += "\x1b[2J\n"
    assert_same(model, inputs, verbose=True)
    lines = hosts.log_lines(capfd)
    assert any(re.search(r"layer 1 'dilate\d+\\x1b\[2J\\x0a' \(DILATE\) stays", x) for x in lines)


def test_the_report_gains_times_from_the_first_runs(report):
    model, inputs = build(conv(image()))
    interpreter = interpreter_of(model, hosts.delegate(report=report))
    runs = [hosts.read(report)["runs"]]
    for _ in range(20):
        invoke(interpreter, inputs)
        runs.append(hosts.read(report)["runs"])
    assert sorted(set(runs)) == [0, 1, 4, 16]
    assert hosts.read(report)["layers"][0]["ms"] > 0


def test_a_report_that_cannot_be_written_stops_nothing(tmp_path, capfd):
    (folder := tmp_path / "gone").mkdir()
    delegate = hosts.delegate(report=folder / "report.json")
    folder.rmdir()
    model, inputs = build(conv(image()))
    assert_near(litert(model, delegates=[delegate])(inputs), litert(model)(inputs))
    [line] = hosts.log_lines(capfd)
    assert "report.json: cannot write" in line


@pytest.mark.parametrize(
    ("given_options", "host_threads", "threads"),
    [({}, 1, 1), ({}, 3, 3), ({"threads": 2}, 3, 2), ({"threads": 0}, 3, 3)],
)
def test_threads_follow_the_interpreter(given_options, host_threads, threads, report, monkeypatch):
    monkeypatch.setenv("FERRULE_OVERSUBSCRIBE", "1")
    delegate = hosts.delegate(report=report, **given_options)
    interpreter_of(build(conv(image()))[0], delegate, num_threads=host_threads)
    assert hosts.read(report)["threads"] == threads


def test_options_reach_the_session(report):
    more = {"backend": "reference", "fast_math": True, "enable_fp16": "TRUE", "tuning": 0}
    assert_same(*build(conv(image())), report=report, **more)
    content = hosts.read(report)
    assert [content[key] for key in ("backend", "fast_math", "fp16")] == [
        "reference",
        True,
        "unavailable",
    ]


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("thread", 2, "no option 'thread'; choose from backend, cache_dir"),
        ("threads", "two", "threads='two': is not a number from 0 to 256"),
        ("threads", -1, "not a number"),
        ("tuning", 4, "from 0 to 3"),
        ("backend", "npu", "not one of cpu, reference"),
        ("verbose", "yes", "not true, false, 1 or 0"),
        ("max_workspace", "1T", "not a size"),
        ("cpus", "0,x", "not a number"),
        ("cpus", "1023", "1023"),
        ("report", "/no/such/folder/report.json", "not in a folder"),
        ("report", __file__, "holds no report"),
    ],
)
def test_a_wrong_option_is_an_error(name, value, cause):
    with pytest.raises(ValueError, match=re.escape(cause)):
        hosts.delegate(**{name: value})


def test_the_cache_is_keyed_on_weights_and_options(tmp_path, report):
    def source_of(model, inputs):
        assert_same(model, inputs, cache_dir=tmp_path / "cache", report=report)
        return hosts.read(report)["plan_source"]

    model, inputs = build(conv(image()))
    assert [source_of(model, inputs) for _ in range(2)] == ["model", "cache"]
    model.buffers[1].data = model.buffers[1].data.copy()
    model.buffers[1].data[2] ^= 0x40
    assert source_of(model, inputs) == "model"
    model.subgraphs[0].operators[0].builtinOptions.fusedActivationFunction = 1
    assert source_of(model, inputs) == "model"


def test_interpreters_share_a_delegate_and_run_at_once():
    delegate = hosts.delegate(threads=2)
    cases = [interrupted() for _ in range(4)]

    def check(case):
        model, inputs = case
        expected = litert(model)(inputs)
        for _ in range(5):
            interpreter = interpreter_of(model, delegate)
            for _ in range(5):
                assert_near(invoke(interpreter, inputs), expected)

    with ThreadPoolExecutor(len(cases)) as pool:
        list(pool.map(check, cases))


def test_each_interpreter_gets_a_report_of_its_own_layers(report):
    """A later one often has the addresses of one that is gone."""
    delegate = hosts.delegate(report=report)
    for layers in 3, 1, 2, 1:
        root = image()
        for _ in range(layers):
            root = conv(root)
        interpreter_of(build(root)[0], delegate)
        assert len(hosts.read(report)["layers"]) == layers


class Options(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_char_p) for name in ("backend", "cache_dir", "report", "cpus")),
        ("max_workspace", ctypes.c_int64),
        *((name, ctypes.c_int32) for name in ("threads", "tuning", "fast_math", "enable_fp16")),
        *((name, ctypes.c_int32) for name in ("lock_memory", "verbose")),
        ("reserved", ctypes.c_int64 * 16),
    )


@pytest.fixture
def library():
    library = ctypes.CDLL(hosts.DELEGATE)
    library.ferrule_delegate_options_default.restype = Options
    library.ferrule_delegate_create.restype = ctypes.c_void_p
    library.ferrule_delegate_delete.argtypes = [ctypes.c_void_p]
    return library


def threads_running():
    return len(list(Path("/proc/self/task").iterdir()))


@pytest.mark.parametrize("delegate_first", [False, True])
def test_the_c_functions_in_either_order_of_teardown(library, delegate_first, report, monkeypatch):
    monkeypatch.setenv("FERRULE_OVERSUBSCRIBE", "1")
    model, inputs = interrupted()
    expected = litert(model)(inputs)
    gc.collect()
    threads = threads_running()
    for _ in range(20):
        settings = library.ferrule_delegate_options_default()
        settings.threads, settings.report = 3, bytes(report)
        pointer = library.ferrule_delegate_create(ctypes.byref(settings))
        unowned = SimpleNamespace(_get_native_delegate_pointer=lambda pointer=pointer: pointer)
        interpreter = interpreter_of(model, unowned, experimental_op_resolver_type=OPTIMIZED)
        if delegate_first:
            library.ferrule_delegate_delete(pointer)
        assert_near(invoke(interpreter, inputs), expected)
        del interpreter
        if not delegate_first:
            library.ferrule_delegate_delete(pointer)
    assert hosts.read(report)["threads"] == 3
    assert threads_running() <= threads + 2  # The last two may not have left the list yet.


def test_the_c_functions_take_null_and_say_what_is_wrong(library, capfd):
    library.ferrule_delegate_delete(None)
    library.ferrule_delegate_delete(pointer := library.ferrule_delegate_create(None))
    assert pointer
    assert library.ferrule_delegate_create(ctypes.byref(Options(tuning=9))) is None
    assert library.ferrule_delegate_create(ctypes.byref(Options(reserved=(0, 1)))) is None
    tuning, later = hosts.log_lines(capfd)
    assert "tuning='9'" in tuning
    assert "does not have" in later
