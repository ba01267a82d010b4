"""`ferrule compile` and `--cache-dir`: whatever happens to the files, results stay right."""

import json
import os
import random
import resource
import signal
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
import tflite_models as tflite
import xxhash
from cli_support import (
    assert_fails,
    report,
    save_array,
    save_constant_model,
    save_image,
    save_model,
    save_preset,
    save_text,
    tensor,
)
from onnx import helper

RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal((1, 64, 8, 8), np.float32)
# Large enough for its files to be mapped.
FILTER = RANDOM.standard_normal((64, 64, 3, 3), np.float32)
HEADER, PART = struct.Struct("<8sII16s"), struct.Struct("<QQ16s")


def save_conv(path, weights=FILTER, shape=X.shape):
    nodes = [helper.make_node("Conv", ["x", "w"], ["c"]), helper.make_node("Relu", ["c"], ["y"])]
    return save_model(path, nodes, [tensor("x", shape)], [tensor("y", None)], w=weights)


def parts_of(file):
    """The offset and size of each part of a bundle or cache entry, as docs/bundles.md has them."""
    count = HEADER.unpack_from(file)[2]
    return [PART.unpack_from(file, HEADER.size + i * PART.size)[:2] for i in range(count)]


def with_checksums_repaired(file):
    def digest(content):
        return xxhash.xxh3_128_digest(content)[::-1]

    table = b"".join(PART.pack(at, n, digest(file[at : at + n])) for at, n in parts_of(file))
    return file[:16] + digest(table) + table + file[HEADER.size + len(table) :]


def flipped(file, at):
    return file[:at] + bytes([file[at] ^ 1]) + file[at + 1 :]


def from_another_build(file):
    return with_checksums_repaired(flipped(file, file.index(os.uname().machine.encode())))


def file_size_limit(size, on_excess):
    """For `preexec_fn`: a write past `size` kills the command, or fails as on a full disk."""

    def apply():
        signal.signal(signal.SIGXFSZ, on_excess)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    return apply


@pytest.fixture
def model(tmp_path):
    return save_conv(tmp_path / "conv.onnx")


@pytest.fixture
def bundle(ferrule, model, tmp_path):
    ferrule("compile", model, "-o", tmp_path / "conv.ferrule", "--threads", 1)
    return tmp_path / "conv.ferrule"


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "new" / "cache"


@pytest.fixture
def run(ferrule, tmp_path):
    """Runs a model on `x`. Gives where the plan came from, a summary of the outputs, and notes."""
    usual = save_array(tmp_path / "x.npy", X)

    def once(path, *flags, x=None, **options):
        file = usual if x is None else save_array(tmp_path / "other.npy", x)
        result = ferrule("run", path, "--input", file, "--json", *flags, **options)
        printed = json.loads(result.stdout)
        return printed["plan_source"], printed["outputs"], result.stderr

    return once


@pytest.fixture
def expected(run, model):
    return run(model)[1]


def test_a_bundle_stands_in_for_its_model(ferrule, run, model, bundle, expected):
    facts = report(ferrule, "info", model)
    layers = report(ferrule, "profile", model, "--seconds", 0)["layers"]
    model.unlink()
    for threads in (1, 3):
        assert run(bundle, "--threads", threads) == ("bundle", expected, "")
    assert report(ferrule, "info", bundle) == facts | {"model": str(bundle)}
    again = report(ferrule, "profile", bundle, "--seconds", 0)["layers"]
    assert [(row["op"], row["kernel"], row["macs"]) for row in again] == [
        (row["op"], row["kernel"], row["macs"]) for row in layers
    ]


def test_a_bundle_is_planned_again_for_another_cpu_or_build(run, model, bundle, expected):
    portable = {"env": os.environ | {"FERRULE_ISA": "portable"}}
    assert run(bundle, **portable)[:2] == run(model, **portable)[:2]
    assert run(bundle, "--backend", "reference")[:2] == run(model, "--backend", "reference")[:2]
    bundle.write_bytes(from_another_build(bundle.read_bytes()))
    source, outputs, notes = run(bundle)
    assert (source, outputs) == ("model", expected)
    assert "another build" in notes


def test_a_later_format_is_refused(ferrule, bundle):
    bundle.write_bytes(bundle.read_bytes()[:8] + b"\2" + bundle.read_bytes()[9:])
    assert_fails(ferrule, ["info", bundle], bundle, "version 2")


def test_a_bundle_has_its_shapes_by_default_and_takes_others(ferrule, run, tmp_path):
    model = save_conv(tmp_path / "open.onnx", shape=[1, 64, "h", "w"])
    bundle = tmp_path / "open.ferrule"
    assert_fails(ferrule, ["compile", model, "-o", bundle], "--shape")
    ferrule("compile", model, "-o", bundle, "--shape", "1x64x8x8")
    assert report(ferrule, "bench", bundle, "--seconds", 0)["plan_source"] == "bundle"
    source, outputs, notes = run(bundle, x=X[..., :5])
    assert (source, outputs) == run(model, x=X[..., :5])[:2]
    assert "other input shapes" in notes


def test_a_bundle_keeps_external_data_and_can_be_compiled_again(ferrule, run, model, expected):
    data, bundle, second = (model.with_name(name) for name in ("w.bin", "a.ferrule", "b.ferrule"))
    onnx.save(onnx.load(model), model, save_as_external_data=True, location=data.name)
    assert_fails(ferrule, ["compile", model, "-o", data, "--overwrite"], "overwrite the input")
    ferrule("compile", model, "-o", bundle)
    data.unlink()
    bundle.write_bytes(from_another_build(bundle.read_bytes()))
    assert run(bundle)[:2] == ("model", expected)
    ferrule("compile", bundle, "-o", second)
    assert run(second)[:2] == ("bundle", expected)


def test_a_bundle_keeps_every_signature(ferrule, run, tmp_path):
    graphs = [tflite.Graph([tflite.op(op, tflite.given(X))], signature=op) for op in ("NEG", "ABS")]
    model, bundle, cache = (tmp_path / name for name in ("two.tflite", "two.ferrule", "cache"))
    model.write_bytes(tflite.serialize(tflite.build(*graphs)[0]))
    ferrule("compile", model, "-o", bundle, "--signature", "ABS")
    negated, absolute = (run(model, "--signature", s, "--cache-dir", cache) for s in ("NEG", "ABS"))
    assert negated[1] != absolute[1]
    assert run(bundle)[:2] == ("bundle", absolute[1])
    assert run(bundle, "--signature", "NEG")[:2] == negated[:2]


def test_a_bundle_keeps_the_recipe(ferrule, tmp_path):
    model = save_constant_model(tmp_path / "m.onnx", np.float32([[0.1, 0.7, 0.2]]))
    preset = save_preset(tmp_path / "preset.toml", "classify")
    labels = save_text(tmp_path / "labels.txt", "ant\nbee\ncat\n")
    image, bundle = save_image(tmp_path / "a.png"), tmp_path / "m.ferrule"
    recipe = ("--preset", preset, "--labels", labels)
    results = report(ferrule, "run", model, image, *recipe)["results"]
    ferrule("compile", model, "-o", bundle, *recipe)
    preset.unlink()
    labels.unlink()
    assert report(ferrule, "run", bundle, image)["results"] == results
    assert report(ferrule, "info", bundle)["recipe"]["labels"] == ["ant", "bee", "cat"]


def test_compile_replaces_only_bundles(ferrule, model, bundle, tmp_path):
    ferrule("compile", model, "-o", bundle)
    assert_fails(ferrule, ["compile", bundle, "-o", bundle], "overwrite the input")
    notes = save_text(tmp_path / "notes.txt", "mine")
    assert_fails(ferrule, ["compile", model, "-o", notes], "--overwrite")
    assert_fails(ferrule, ["compile", model, "-o", tmp_path / "no" / "a.ferrule"], "cannot write")
    before = sorted(tmp_path.iterdir()), bundle.read_bytes()
    full = file_size_limit(1000, signal.SIG_IGN)
    assert_fails(ferrule, ["compile", model, "-o", bundle], bundle, "cannot write", preexec_fn=full)
    assert (sorted(tmp_path.iterdir()), bundle.read_bytes()) == before


@pytest.mark.parametrize(
    "flags",
    [("--tuning", 4), *(("--max-workspace", size) for size in ("0", "1KM", "1T", "9" * 20))],
)
def test_compile_refuses_bad_options(ferrule, model, tmp_path, flags):
    assert_fails(ferrule, ["compile", model, "-o", tmp_path / "a", *flags], flags[0], code=2)


def test_options_stay_with_the_bundle_and_show_in_reports(ferrule, run, model, bundle, expected):
    assert not report(ferrule, "bench", bundle, "--seconds", 0)["fast_math"]
    flags = ("--fast-math", "--tuning", 3, "--max-workspace", "4M", "--threads", 1)
    assert report(ferrule, "compile", model, "-o", bundle, *flags)["tuning"] == 3
    assert report(ferrule, "bench", bundle, "--seconds", 0)["fast_math"]
    source, (output,), notes = run(bundle)
    assert source == "bundle"
    assert output["max"] == pytest.approx(expected[0]["max"], rel=1e-3)
    assert "fast math" in notes


def test_reports_say_whether_fp16_was_used(ferrule, run, model, bundle, monkeypatch):
    monkeypatch.setenv("FERRULE_ISA", "portable")
    assert report(ferrule, "bench", model, "--seconds", 0)["fp16"] == "off"
    report(ferrule, "compile", model, "-o", bundle, "--fp16", "--threads", 1)
    assert report(ferrule, "bench", bundle, "--seconds", 0)["fp16"] == "unavailable"
    assert "fp16 is not used" in run(bundle)[2]


def test_a_damaged_bundle_is_refused_or_gives_the_right_result(ferrule, bundle, expected, tmp_path):
    file = bundle.read_bytes()
    for damaged in [
        file[:-1],
        file[:20],
        *(flipped(file, at + n // 2) for at, n in parts_of(file)),
    ]:
        bundle.write_bytes(damaged)
        result = ferrule("run", bundle, "--input", tmp_path / "x.npy", "--json", check=False)
        if result.returncode == 0:
            assert json.loads(result.stdout)["outputs"] == expected
        else:
            assert (result.returncode, "damaged" in result.stderr) == (1, True)


def test_a_bundle_with_repaired_checksums_never_crashes(ferrule, bundle):
    file, dice = bundle.read_bytes(), random.Random(0)
    assert with_checksums_repaired(file) == file
    tables = [range(at, at + size) for at, size in parts_of(file) if size < 4096]
    for at in dice.choices(
        [at for table in tables for at in table], k=int(os.environ.get("FERRULE_TEST_CASES", 40))
    ):
        byte = dice.choice([0, 1, 255, dice.randrange(256)])
        bundle.write_bytes(with_checksums_repaired(file[:at] + bytes([byte]) + file[at + 1 :]))
        result = ferrule("bench", bundle, "--seconds", 0, "--threads", 1, check=False)
        assert result.returncode in (0, 1), (at, byte, result.stderr)
        assert "Sanitizer" not in result.stderr


def test_the_cache_is_keyed_on_the_bytes_and_the_options(run, model, cache, expected):
    assert run(model, "--cache-dir", cache) == ("model", expected, "")
    assert run(model, "--cache-dir", cache) == ("cache", expected, "")
    for flags in (
        ["--fast-math"],
        ["--fp16"],
        ["--backend", "reference"],
        ["--max-workspace", "9M"],
        ["--tuning", 1],
    ):
        assert run(model, "--cache-dir", cache, *flags)[0] == "model"

    stamp, swapped = model.stat(), FILTER.copy()
    swapped[40, 20, 1, 1] = 50
    save_conv(model, swapped)
    os.utime(model, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    assert run(model, "--cache-dir", cache) == run(model) != ("model", expected, "")


def test_the_cache_notices_a_weight_swapped_in_external_data(run, model, cache):
    onnx.save(onnx.load(model), model, save_as_external_data=True, location="w.bin")
    before = run(model, "--cache-dir", cache)
    with model.with_name("w.bin").open("r+b") as data:
        data.write(np.float32(50).tobytes())
    assert run(model, "--cache-dir", cache) == run(model) != before


@pytest.mark.parametrize(
    "damage",
    [lambda _: b"", lambda f: f[:-1], lambda f: flipped(f, len(f) // 2), from_another_build],
    ids=["emptied", "truncated", "flipped", "stale"],
)
def test_a_bad_cache_entry_is_rebuilt(run, model, cache, expected, damage):
    run(model, "--cache-dir", cache)
    (entry,) = cache.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert run(model, "--cache-dir", cache) == ("model", expected, "")
    assert run(model, "--cache-dir", cache) == ("cache", expected, "")


def test_a_kill_during_a_cache_write_leaves_nothing_for_long(ferrule, run, model, cache, expected):
    dying = file_size_limit(50_000, signal.SIG_DFL)
    result = ferrule("bench", model, "--cache-dir", cache, check=False, preexec_fn=dying)
    assert result.returncode == -signal.SIGXFSZ
    # What a kill leaves on a filesystem that has no unnamed files.
    save_text(cache / ".ferrule-00000000.tmp", "draft")
    mine = save_text(cache / "mine.txt", "not Ferrule's")
    for file in cache.iterdir():
        os.utime(file, (0, 0))
    assert run(model, "--cache-dir", cache) == ("model", expected, "")
    assert sorted(file.suffix for file in cache.iterdir()) == [".ferrule-plan", mine.suffix]


def test_the_oldest_entries_leave_a_cache_that_is_over_its_limit(run, model, cache):
    for age, name in enumerate(["oldest", "older"]):
        os.truncate(save_text(cache / f"{name}.ferrule-plan", ""), 600 << 20)
        os.utime(cache / f"{name}.ferrule-plan", (age, age))
    run(model, "--cache-dir", cache)
    assert [file.stem for file in cache.glob("old*")] == ["older"]


def test_concurrent_writers_leave_one_good_entry(run, model, cache, expected):
    with ThreadPoolExecutor(6) as threads:
        results = list(threads.map(lambda _: run(model, "--cache-dir", cache), range(6)))
    assert [result[1:] for result in results] == [(expected, "")] * 6
    assert len(list(cache.iterdir())) == 1
    assert run(model, "--cache-dir", cache)[0] == "cache"


def test_a_full_or_unwritable_cache_costs_only_a_note(run, model, cache, expected):
    full = {"preexec_fn": file_size_limit(50_000, signal.SIG_IGN)}
    # Not even root can create a file in /proc.
    for folder, options in [(cache, full), ("/proc/self", {}), (model / "cache", {})]:
        source, outputs, notes = run(model, "--cache-dir", folder, **options)
        assert (source, outputs) == ("model", expected)
        assert f"not cached: {folder}" in notes
    assert not list(cache.iterdir())


@pytest.mark.installed
@pytest.mark.parametrize("victim", ["model", "bundle", "cache"])
@pytest.mark.parametrize("command", [': > "$1"', 'head -c 900000 /dev/zero 1<> "$1"'])
def test_a_file_may_be_overwritten_while_in_use(package, ferrule, tmp_path, cache, victim, command):
    path = save_conv(tmp_path / "open.onnx", shape=[1, 64, "h", "w"])
    inputs = X, X[..., :5]
    expected = [package.Session(path.read_bytes()).run(x) for x in inputs]
    if victim == "bundle":
        ferrule("compile", path, "-o", path := tmp_path / "a.ferrule", "--shape", "1x64x8x8")
    options = {"cache_dir": cache} if victim == "cache" else {}
    package.Session(path, **options).run(X)
    session = package.Session(path, **options)
    session.run(X)
    assert session.placement["plan_source"] == victim

    file = next(cache.iterdir()) if victim == "cache" else path
    with subprocess.Popen(["sh", "-c", command, "sh", file]) as writer:
        while writer.poll() is None:
            np.testing.assert_array_equal(session.run(X), expected[0])
    assert writer.returncode == 0
    for x, outputs in zip(inputs, expected, strict=True):
        np.testing.assert_array_equal(session.run(x), outputs)


@pytest.mark.installed
def test_the_library_takes_bundles_and_options(package, model, bundle):
    [expected] = package.Session(model).run(X)
    for source in (bundle, bundle.read_bytes()):
        session = package.Session(source, lock_memory=True)
        assert session.placement["plan_source"] == "bundle"
        np.testing.assert_array_equal(session.run(X), [expected])
    assert package.Session(model, fast_math=True, tuning=1).placement["fast_math"]
    for options, cause in [({"tuning": 4}, "tuning"), ({"max_workspace": 1}, "least that works")]:
        with pytest.raises(package.ArgumentError, match=cause):
            package.Session(model, **options)


@pytest.mark.peers
@pytest.mark.parametrize(
    "name",
    [
        "yolov8n_192_int8.tflite",
        "ssd_mobilenet_v1_300_uint8.tflite",
        "deepfilternet2_stateful_int16x8.tflite",
        "shufflenet_v2_224_qop_int8.onnx",
        "vittrack_fp32.onnx",
    ],
)
def test_real_models_give_the_same_bits_from_a_bundle(ferrule, zoo, tmp_path, name):
    model, bundle = zoo / "models" / name, tmp_path / "model.ferrule"
    flags = []
    for i, port in enumerate(report(ferrule, "info", model)["inputs"]):
        x = RANDOM.uniform(0, 100, np.abs(port["shape"])).astype(port["dtype"])
        flags += ["--input", f"{port['name']}={save_array(tmp_path / f'{i}.npy', x)}"]
    ferrule("compile", model, "-o", bundle)
    ferrule("run", model, *flags, "--output", tmp_path / "a.npz")
    ran = report(ferrule, "run", bundle, *flags, "--output", tmp_path / "b.npz")
    assert ran["plan_source"] == "bundle"
    np.testing.assert_equal(dict(np.load(tmp_path / "a.npz")), dict(np.load(tmp_path / "b.npz")))
