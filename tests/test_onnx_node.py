"""The onnx package's backend node tests, through the ferrule command on every backend."""

import os
import re
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import pytest
from agreement import run
from onnx import TensorProto, numpy_helper
from onnx.backend.test.case.node import collect_testcases

OPERATORS_PAGE = Path(__file__).resolve().parent.parent / "docs/operators.md"
ELEMENT_TYPES = "FLOAT DOUBLE FLOAT16 BOOL INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64"
SUPPORTED_TYPES = {TensorProto.DataType.Value(name) for name in ELEMENT_TYPES.split()}
LEAST_SHARE = 0.8


@dataclass
class Outcome:
    case: object
    state: str  # "passed", "refused" or "wrong"
    detail: str = ""

    def __str__(self):
        return f"{self.case.name}: {self.state}: {self.detail}"


def ports(case):
    return [*case.model.graph.input, *case.model.graph.output]


def is_numeric(case):
    return all(
        port.type.HasField("tensor_type") and port.type.tensor_type.elem_type != TensorProto.STRING
        for port in ports(case)
    )


def has_supported_types(case):
    return all(port.type.tensor_type.elem_type in SUPPORTED_TYPES for port in ports(case))


def operators(graph):
    for node in graph.node:
        yield f"{node.domain}:{node.op_type}" if node.domain else node.op_type
        for attribute in node.attribute:
            yield from operators(attribute.g)


def listed_operators():
    sections = re.split(r"^## ", OPERATORS_PAGE.read_text(), flags=re.MULTILINE)
    onnx_sections = "".join(section for section in sections if section.startswith("ONNX"))
    return set(re.findall(r"^\| `([^`]+)` \|", onnx_sections, flags=re.MULTILINE))


def as_array(value):
    return (
        numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)
    )


def difference(case, actual, wanted):
    """What is wrong with an output, if anything, by the case's own tolerances."""
    if (actual.dtype, actual.shape) != (wanted.dtype, wanted.shape):
        return f"is {actual.dtype} {actual.shape}, not {wanted.dtype} {wanted.shape}"
    if wanted.dtype.kind == "f":
        close = np.isclose(actual, wanted, rtol=case.rtol, atol=case.atol, equal_nan=True)
    else:
        close = actual == wanted
    return "" if close.all() else f"has {actual[~close][:4]} for {wanted[~close][:4]}"


def judge(ferrule, folder, case, backend):
    folder.mkdir()
    graph = case.model.graph
    for given, expected in case.data_sets:
        inputs = {port.name: as_array(x) for port, x in zip(graph.input, given, strict=True)}
        result = run(ferrule, folder, case.model.SerializeToString(), inputs, backend, check=False)
        if result.returncode != 0:
            clean = result.returncode == 1 and re.fullmatch("error: .*\n", result.stderr)
            return Outcome(case, "refused" if clean else "wrong", result.stderr.strip())
        with np.load(folder / "outputs.npz") as outputs:
            for port, wanted in zip(graph.output, expected, strict=True):
                if fault := difference(case, outputs[port.name], as_array(wanted)):
                    return Outcome(case, "wrong", f"'{port.name}' {fault}")
    return Outcome(case, "passed")


def recompute_in_double(case):
    """The inverse DFT's cases hold the rounding of NumPy's float32 transform: 1.9e-7 where the true
    value is 0, which is over their own tolerance."""
    ((given, _),) = case.data_sets
    spectrum = as_array(given[0]).astype(np.float64).view(np.complex128)
    case.data_sets = [(given, [np.fft.ifft(spectrum, axis=1).view(np.float64).astype(np.float32)])]


def numeric_cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Some cases overflow on purpose.
        cases = [case for case in collect_testcases(None) if is_numeric(case)]
    for case in cases:
        if case.name in {"test_dft_inverse", "test_dft_inverse_opset19"}:
            recompute_in_double(case)
    return cases


@pytest.fixture(scope="module")
def cases():
    return numeric_cases()


@pytest.fixture(scope="module", params=[pytest.param("reference", marks=pytest.mark.peers), "cpu"])
def outcomes(request, ferrule, cases, tmp_path_factory):
    root = tmp_path_factory.mktemp("node")

    def outcome_of(index):
        return judge(ferrule, root / str(index), cases[index], request.param)

    with ThreadPoolExecutor(len(os.sched_getaffinity(0)) + 1) as pool:
        return list(pool.map(outcome_of, range(len(cases))))


def assert_none(outcomes):
    assert not outcomes, "\n".join(map(str, outcomes))


def test_no_case_is_wrong(outcomes):
    assert_none([outcome for outcome in outcomes if outcome.state == "wrong"])


def test_listed_operators_pass(outcomes):
    listed = listed_operators()
    promised = [
        outcome
        for outcome in outcomes
        if has_supported_types(outcome.case) and listed >= set(operators(outcome.case.model.graph))
    ]
    assert len(promised) >= LEAST_SHARE * len(outcomes)
    assert_none([outcome for outcome in promised if outcome.state != "passed"])


def test_most_cases_pass(outcomes, record_property):
    passed = sum(outcome.state == "passed" for outcome in outcomes)
    record_property("passed", f"{passed} of {len(outcomes)}")
    assert passed >= LEAST_SHARE * len(outcomes)
