"""ONNX's subgraphs, functions and external data, and shapes that depend on data."""

import json

import numpy as np
import onnx
import pytest
from agreement import BACKENDS, assert_agrees, refusal
from cli_support import assert_fails, report, save_array
from onnx import numpy_helper
from onnx_models import run_onnx_runtime

HEADER = '<ir_version: 10, opset_import: ["": 21, "local": 1]>'
FUNCTION = '<domain: "local", opset_import: ["": 21, "local": 1]>'
X = np.arange(-5, 7, dtype=np.float32).reshape(3, 4) / 4


def parse(text):
    return onnx.parser.parse_model(HEADER + text.replace("def ", FUNCTION))


MODELS = {
    "a transposed input across two layers that depend on data": """
        g (float[3,4] x) => (float[?,?] y, float[4,3] t, int64[?,?] again) <int64 one = {1}> {
            t = Transpose(x)
            h = Relu(x)
            places = NonZero(h)
            columns = Gather(places, one)
            y = Gather(t, columns)
            again = NonZero(y)
        }""",
    "if on data": """
        g (float[3,4] x) => (float[?,?] y) <float[4] w = {1, 2, 3, 4}, float zero = {0}> {
            h = Relu(x)
            s = ReduceSum<keepdims = 0>(x)
            c = Greater(s, zero)
            r = If(c) <then_branch = t () => (float[?,?] a) { a = Mul(h, w) },
                       else_branch = e () => (float[?,?] b) { b = Concat<axis = 0>(x, h) }>
            y = Neg(r)
        }""",
    "if on a shape": """
        g (float[3,4] x) => (float[?,?] y) <int64 n = {12}> {
            s = Size(x)
            c = Equal(s, n)
            y = If(c) <then_branch = t () => (float[?,?] a) { a = Transpose(x) },
                       else_branch = e () => (float[?,?] b) { b = Identity(x) }>
        }""",
    "a fixed branch that depends on data": """
        g (float[3,4] x) => (float[?,?] y) <bool c = {1}, int64[1] one = {1}> {
            y = If(c) <
                then_branch = t () => (float[?,?] a) {
                    m = ReduceMax<keepdims = 0>(x, one)
                    n = Abs(m)
                    k = Cast<to = 7>(n)
                    j = Slice(k, one, one)
                    s = Concat<axis = 0>(j, one, one)
                    a = Tile(x, s)
                },
                else_branch = e () => (float[?,?] b) { b = Identity(x) }>
        }""",
    "a counted loop with a stack": """
        g (float[3,4] x) => (float[?,?] y, float[?,?] z)
          <int64 n = {3}, float[4] w = {1, 2, 3, 4}> {
            y, z = Loop(n, , x) <body = b (int64 i, bool c, float[?,?] v)
                                       => (bool d, float[?,?] u, float[?] row) {
                d = Identity(c)
                row = Gather(x, i)
                p = Mul(v, w)
                u = Add(p, row)
            }>
        }""",
    "a loop that grows until a condition fails": """
        g (float[3,4] x) => (float[?,?] y) <bool go = {1}, int64 most = {100}> {
            y = Loop(, go, x) <body = b (int64 i, bool c, float[?,?] v) => (bool d, float[?,?] u) {
                u = Concat<axis = 0>(v, x)
                s = Size(u)
                d = Less(s, most)
            }>
        }""",
    "a loop of no iterations": """
        g (float[3,4] x) => (float[?,?] y, float[?,3,4] z) <int64 n = {0}, bool go = {1}> {
            y, z = Loop(n, go, x) <body = b (int64 i, bool c, float[3,4] v)
                                         => (bool d, float[3,4] u, float[3,4] w) {
                d = Identity(c)
                u = Neg(v)
                w = Abs(v)
            }>
        }""",
    "a slice by the counter, in a branch, in nested loops": """
        g (float[3,4] x) => (float[?,?] y)
          <int64 n = {3}, int64[1] zero = {0}, int64[1] one = {1}> {
            y = Loop(n, , x) <body = outer (int64 i, bool c, float[?,?] v)
                                        => (bool d, float[?,?] u) {
                d = Identity(c)
                u = Loop(n, , v) <body = inner (int64 j, bool e, float[?,?] a)
                                             => (bool f, float[?,?] b) {
                    f = Identity(e)
                    less = Less(j, i)
                    b = If(less) <
                        then_branch = t () => (float[?,?] p) {
                            start = Unsqueeze(j, zero)
                            end = Add(start, one)
                            row = Slice(x, start, end)
                            p = Add(a, row)
                        },
                        else_branch = s () => (float[?,?] q) { q = Tanh(a) }>
                }>
            }>
        }""",
    "carried values that swap": """
        g (float[3,4] x) => (float[3,4] y, float[3,4] z) <int64 n = {7}> {
            h = Relu(x)
            y, z = Loop(n, , x, h) <body = b (int64 i, bool c, float[3,4] p, float[3,4] q)
                                            => (bool d, float[3,4] r, float[3,4] s) {
                d = Identity(c)
                r = Identity(q)
                s = Add(p, q)
            }>
        }""",
    "a scan backward along columns": """
        g (float[3,4] x) => (float[3] y, float[3,4] z) <float[3] start = {1, 2, 3}> {
            y, z = Scan(start, x) <num_scan_inputs = 1, scan_input_axes = [1],
                                   scan_input_directions = [1], scan_output_axes = [-1],
                                   scan_output_directions = [1],
                body = b (float[3] sum, float[3] item) => (float[3] next, float[3] out) {
                    next = Add(sum, item)
                    out = Mul(next, item)
                }>
        }""",
    "dequantized weights as a first value": """
        g (float[3,4] x) => (float[?,?] y) <int8[1,4] q = {1, -2, 3, 4}, float s = {0.5},
                                            int64 n = {2}> {
            w = DequantizeLinear(q, s)
            y = Loop(n, , w) <body = b (int64 i, bool c, float[?,?] v) => (bool d, float[?,?] u) {
                d = Identity(c)
                p = Mul(v, w)
                u = Add(p, x)
            }>
        }""",
    "a loop that breaks out of an endless count": """
        g (float[3,4] x) => (float[3,4] y) <int64 n = {9223372036854775807}, int64 last = {3}> {
            y = Loop(n, , x) <body = b (int64 i, bool c, float[3,4] v) => (bool d, float[3,4] u) {
                d = Less(i, last)
                u = Add(v, x)
            }>
        }""",
    "a stack of no iterations and undeclared extents": """
        g (float[3,4] x) => (float[?,?,?] z) <int64 n = {0}, bool go = {1}> {
            z = Loop(n, go) <body = b (int64 i, bool c) => (bool d, float[?,?] w) {
                d = Identity(c)
                w = Transpose(x)
            }>
        }""",
    "float16 that is carried and stacked, with a counter of one axis": """
        g (float[3,4] x) => (float16[3,4] y, float16[?,3,4] z, int64[?,1] k) <int64[1] n = {2}> {
            h = Cast<to = 10>(x)
            y, z, k = Loop(n, , h) <body = b (int64[1] i, bool c, float16[3,4] v)
                                      => (bool d, float16[3,4] u, float16[3,4] w, int64[1] j) {
                d = Identity(c)
                u = Neg(v)
                w = Identity(v)
                j = Identity(i)
            }>
        }""",
    "quantized values of which none is selected": """
        g (float[3,4] x) => (float[?,4] y)
          <float s = {0.25}, int8 z = {1}, bool[3] no = {0, 0, 0}> {
            q = QuantizeLinear(x, s, z)
            picked = Compress<axis = 0>(q, no)
            turned = Identity(picked)
            none = Concat<axis = 0>(picked, turned)
            y = DequantizeLinear(none, s, z)
        }""",
    "an input of no declared rank": "g (float[] x) => (float[?,?] y) { y = Transpose(x) }",
    "functions": """
        g (float[3,4] x) => (float[3,4] y, float[3,4] z) {
            h = local.Twice<slope = 0.5>(x)
            y, z = local.Leak(h)
        }
        def Twice <slope> (a) => (b) {
            h, p = local.Leak<by: float = @slope>(a)
            b, q = local.Leak<by: float = @slope>(h)
        }
        def Leak <by: float = 0.25> (x) => (y, z) {
            h = LeakyRelu<alpha: float = @by>(x)
            c = Constant<value = bool {1}>()
            y = If(c) <then_branch = t () => (float[3,4] a) { a = Add(h, x) },
                       else_branch = e () => (float[3,4] b) { b = Neg(h) }>
            z = Abs(h)
        }""",
}


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", MODELS)
def test_matches_onnx_runtime(ferrule, tmp_path, name, backend):
    model = parse(MODELS[name])
    for x in X, -X:
        expected = run_onnx_runtime(model, {"x": x})
        assert_agrees(ferrule, tmp_path, model.SerializeToString(), {"x": x}, backend, expected)


@pytest.mark.parametrize("backend", BACKENDS)
def test_an_open_extent_may_be_zero(ferrule, tmp_path, backend):
    model = parse(
        "g (float[n,4] past, float[3,4] x) => (float[?,4] y) { y = Concat<axis = 0>(past, x) }"
    )
    assert_agrees(
        ferrule, tmp_path, model.SerializeToString(), {"past": X[:0], "x": X}, backend, {"y": X}
    )


def test_a_profile_has_each_layer_of_every_subgraph_once(ferrule, tmp_path):
    onnx.save(parse(MODELS["if on data"]), tmp_path / "m.onnx")
    x = save_array(tmp_path / "x.npy", X)
    layers = report(ferrule, "profile", tmp_path / "m.onnx", "--input", x, "--seconds", 0.01)
    rows = [(row["index"], row["op"], row["state"]) for row in layers["layers"]]
    assert rows[3:] == [
        (3, "If", "ran"),
        (4, "Neg", "ran"),
        (5, "Mul", "ran"),
        (6, "Concat", "folded"),
    ]


def test_a_loop_counts_the_arithmetic_of_every_iteration(ferrule, tmp_path):
    model = parse("""
        g (float[3,3] x) => (float[3,3] y) <int64 n = {5}> {
            y = Loop(n, , x) <body = b (int64 i, bool c, float[3,3] v) => (bool d, float[3,3] u) {
                d = Identity(c)
                u = MatMul(v, x)
            }>
        }""")
    onnx.save(model, tmp_path / "m.onnx")
    result = ferrule("profile", tmp_path / "m.onnx", "--seconds", 0.01, "--json")
    assert [row["macs"] for row in json.loads(result.stdout)["layers"]] == [0, 0, 5 * 27]


def counted_loop(count, body="u = Neg(v)"):
    return f"""
        g (float[3,4] x) => (float[3,4] y) <int64 n = {{{count}}}> {{
            y = Loop(n, , x) <body = b (int64 i, bool c, float[3,4] v) => (bool d, float[3,4] u) {{
                d = Identity(c)
                {body}
            }}>
        }}"""


def doubling_functions(levels):
    text = "g (float[3,4] x) => (float[3,4] y) { y = local.F0(x) }"
    for i in range(levels):
        text += f"def F{i} (a) => (c) {{ b = local.F{i + 1}(a) c = local.F{i + 1}(b) }}"
    return text + f"def F{levels} (a) => (b) {{ b = Neg(a) }}"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (counted_loop(2**62), "(Loop): the loops of one run are over the limit of 1000000"),
        (counted_loop(2, "u = Neg(ghost)"), "the tensor 'ghost' is not defined"),
        (counted_loop(2, "u = Neg(y)"), "depends on a cycle"),
        (counted_loop(2, "u = local.Magic(v)"), "unsupported operator: local:Magic (layer 2 'u')"),
        (counted_loop(2, "u = MatMul(v, v)"), "(Loop): layer 2 'u' (MatMul): cannot multiply"),
        (counted_loop(2).replace("(n, , x)", "(n, , x, x)"), "do not match its body's"),
        (
            "g (float[3,4] x) => (float[3,4] y) { y = local.F(x) }"
            "def F (a) => (b) { b = local.F(a) }",
            "nested more than 32 deep",
        ),
        (doubling_functions(30), "over the limit of 4194304 layers"),
    ],
    ids=["count", "ghost", "cycle", "operator", "shape", "arity", "recursion", "doubling"],
)
def test_refuses_with_the_cause(ferrule, tmp_path, text, cause):
    assert cause in refusal(ferrule, tmp_path, parse(text).SerializeToString(), {"x": X})


@pytest.fixture
def external(tmp_path):
    """A model in its own folder, with its weights beside it and a copy of them one level up."""
    model = parse("g (float[3,4] x) => (float[3,4] y) { h = Mul(x, w) y = Add(h, b) }")
    model.graph.initializer.extend(
        [numpy_helper.from_array(X + 1, "w"), numpy_helper.from_array(X[0], "b")]
    )
    path = tmp_path / "folder/m.onnx"
    path.parent.mkdir()
    onnx.save(model, path, save_as_external_data=True, location="w.bin", size_threshold=0)
    (tmp_path / "w.bin").write_bytes(path.with_name("w.bin").read_bytes())
    return path


def set_entry(path, key, value):
    model = onnx.load(path, load_external_data=False)
    next(e for e in model.graph.initializer[0].external_data if e.key == key).value = value
    path.write_bytes(model.SerializeToString())


def assert_runs(ferrule, path, folder):
    ferrule("run", path, "--input", save_array(folder / "x.npy", X), "--output", folder / "y.npz")
    with np.load(folder / "y.npz") as outputs:
        np.testing.assert_array_equal(outputs["y"], X * (X + 1) + X[0])


def test_external_data_is_read(ferrule, external, tmp_path):
    assert_runs(ferrule, external, tmp_path)


def test_external_data_is_read_through_a_download_caches_links(ferrule, external, tmp_path):
    snapshot = tmp_path / "snapshot"
    snapshot.mkdir()
    for name, blob in ("m.onnx", "1f"), ("w.bin", "2e"):
        (snapshot / name).symlink_to(external.with_name(name).rename(external.with_name(blob)))
    assert_runs(ferrule, snapshot / "m.onnx", tmp_path)


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("location", "../w.bin", "is outside the model's folder"),
        ("location", "sub/../../w.bin", "is outside the model's folder"),
        ("location", "{folder}/w.bin", "is outside the model's folder"),
        ("location", "link", "is a link that leaves the model's folder"),
        ("location", "missing.bin", "No such file"),
        ("location", "pointer", "is a Git LFS pointer"),
        ("location", ".", "is a folder"),
        ("offset", "65", "has 64 bytes, but the tensor starts at 65"),
        ("offset", "-1", "the offset '-1' is not a number"),
        ("length", "65", "has 64 bytes, but the tensor takes 65"),
        ("length", "44", "needs 48 bytes of data, but has 44"),
    ],
)
def test_bad_external_data_is_refused(ferrule, external, tmp_path, key, value, cause):
    external.with_name("link").symlink_to(tmp_path / "w.bin")
    external.with_name("pointer").write_text("version https://git-lfs.github.com/spec/v1\n")
    set_entry(external, key, value.format(folder=tmp_path))
    assert_fails(ferrule, ["bench", external], "tensor 'w'", cause)
