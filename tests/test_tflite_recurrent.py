"""TFLite's recurrent layers, against LiteRT's kernels.

Each layer is applied twice to the same variables, so that the second shows what the first left.
"""

from dataclasses import replace

import numpy as np
import pytest
from tflite_models import Graph, Tensor, given, op, options, state
from tflite_support import (
    ACTIVATION,
    RANDOM,
    assert_matches,
    assert_refused,
    f32,
    i8,
    i16,
    reseed,
    values,
)

reseed()
setup_function = reseed

BATCH, STEPS, FEATURES, CELLS = 2, 5, 3, 4


def small(*shape):
    return Tensor(RANDOM.normal(0, 0.5, shape).astype(f32))


def zeros(width, dtype=f32, **quantization):
    return state(Tensor(np.zeros((BATCH, width), dtype), **quantization))


def twice(layer):
    return Graph([*layer, *replace(layer)])


def lstm_operands(coupled=False, peepholes=False, projected=False, normalized=False):
    """The weights, the two states and the norms."""
    width = CELLS + 2 if projected else CELLS

    def gates(*shape, count=4, present=True):
        return [small(*shape) if present and (i or not coupled) else None for i in range(count)]

    weights = [
        *gates(CELLS, FEATURES),
        *gates(CELLS, width),
        *gates(CELLS, count=3, present=peepholes),
        *gates(CELLS),
        *([small(width, CELLS), small(width)] if projected else [None, None]),
    ]
    return weights, [zeros(width), zeros(CELLS)], gates(CELLS, present=normalized)


def sequence(time_major, features=FEATURES):
    return given(values(f32, *((STEPS, BATCH) if time_major else (BATCH, STEPS)), features))


TANH = {"fusedActivationFunction": ACTIVATION.TANH}
FORMS = [
    {},
    {"coupled": True, "peepholes": True},
    {"projected": True, "peepholes": True},
    {"normalized": True, "peepholes": True},
    {"normalized": True, "coupled": True, "projected": True},
]


@pytest.mark.parametrize("form", FORMS, ids=str)
def test_lstm(ferrule, tmp_path, form):
    weights, states, norms = lstm_operands(**form)
    how = options("LSTM", cellClip=0.7, projClip=0.6, **TANH)
    layer = op("LSTM", given(values(f32, BATCH, FEATURES)), *weights, *states, *norms, options=how)
    assert_matches(ferrule, tmp_path, twice(layer))
    for time_major in False, True:
        how = options("UnidirectionalSequenceLSTM", timeMajor=time_major, **TANH)
        operands = sequence(time_major), *weights, *states, *norms
        layer = op("UNIDIRECTIONAL_SEQUENCE_LSTM", *operands, options=how)
        assert_matches(ferrule, tmp_path, twice(layer))


def test_lstm_with_diagonal_feedback(ferrule, tmp_path):
    weights, states, _ = lstm_operands()
    weights[4:8] = [small(CELLS) for _ in range(4)]
    how = options("UnidirectionalSequenceLSTM", diagonalRecurrentTensors=True, **TANH)
    layer = op("UNIDIRECTIONAL_SEQUENCE_LSTM", sequence(False), *weights, *states, options=how)
    assert_matches(ferrule, tmp_path, twice(layer))


def auxiliary(kind, time_major, weights):
    """A second input: with `weights` of its own, or for the backward direction, or none."""
    if kind == "weighted":
        return [sequence(time_major, 2), *(small(CELLS, 2) for _ in range(weights))]
    return [sequence(time_major) if kind == "backward" else None, *[None] * weights]


# LiteRT's LSTM reads past its state if the outputs are merged and the batch comes first.
BIDIRECTIONAL = pytest.mark.parametrize(
    ("time_major", "merged", "second"),
    [
        (True, True, None),
        (False, False, None),
        (False, False, "weighted"),
        (True, False, "backward"),
    ],
)


@BIDIRECTIONAL
def test_bidirectional_lstm(ferrule, tmp_path, time_major, merged, second):
    (forward, first_states, _), (backward, second_states, _) = (
        lstm_operands(peepholes=True) for _ in "ab"
    )
    operands = *forward, *backward, *first_states, *second_states, *auxiliary(second, time_major, 8)
    how = options("BidirectionalSequenceLSTM", timeMajor=time_major, mergeOutputs=merged, **TANH)
    layer = op(
        "BIDIRECTIONAL_SEQUENCE_LSTM",
        sequence(time_major),
        *operands,
        options=how,
        outputs=2 - merged,
    )
    assert_matches(ferrule, tmp_path, twice(layer))


def rnn_operands():
    return small(CELLS, FEATURES), small(CELLS, CELLS), small(CELLS), zeros(CELLS)


@pytest.mark.parametrize("activation", ["NONE", "RELU", "RELU6", "TANH", "SIGN_BIT"])
def test_rnn(ferrule, tmp_path, activation):
    how = options("RNN", fusedActivationFunction=getattr(ACTIVATION, activation))
    layer = op("RNN", given(values(f32, BATCH, FEATURES)), *rnn_operands(), options=how)
    assert_matches(ferrule, tmp_path, twice(layer))


@pytest.mark.parametrize("time_major", [False, True])
def test_rnn_over_a_sequence(ferrule, tmp_path, time_major):
    how = options("SequenceRNN", timeMajor=time_major, **TANH)
    layer = op("UNIDIRECTIONAL_SEQUENCE_RNN", sequence(time_major), *rnn_operands(), options=how)
    assert_matches(ferrule, tmp_path, twice(layer))


@BIDIRECTIONAL
def test_bidirectional_rnn(ferrule, tmp_path, time_major, merged, second):
    operands = *rnn_operands(), *rnn_operands(), *auxiliary(second, time_major, 2)
    how = options("BidirectionalSequenceRNN", timeMajor=time_major, mergeOutputs=merged, **TANH)
    layer = op(
        "BIDIRECTIONAL_SEQUENCE_RNN",
        sequence(time_major),
        *operands,
        options=how,
        outputs=2 - merged,
    )
    assert_matches(ferrule, tmp_path, twice(layer))


@pytest.mark.parametrize(("rank", "memory"), [(1, 1), (2, 3)])
def test_svdf(ferrule, tmp_path, rank, memory):
    operands = small(6, FEATURES), small(6, memory), small(6 // rank), zeros(6 * memory)
    how = options("SVDF", rank=rank, **TANH)
    layer = op("SVDF", given(values(f32, BATCH, FEATURES)), *operands, options=how)
    assert_matches(ferrule, tmp_path, twice(layer))


def quantized(tensor, dtype, scale):
    return tensor and Tensor(np.round(tensor.array / scale).astype(dtype), scale)


def test_dynamic_range_lstm_matches_its_weights_dequantized(ferrule, tmp_path):
    """On the weights as they are, LiteRT would round the activations."""
    weights, states, _ = lstm_operands(peepholes=True, projected=True)
    x, how = sequence(False), options("UnidirectionalSequenceLSTM", **TANH)
    biases = [*weights[11:15], weights[16]]
    narrow = [w if w in biases else quantized(w, i8, 0.02) for w in weights]
    real = [w if w in biases else f32(w.array * w.scale) for w in narrow]
    layer, oracle = (
        op("UNIDIRECTIONAL_SEQUENCE_LSTM", x, *w, *states, options=how) for w in (narrow, real)
    )
    assert_matches(ferrule, tmp_path, twice(layer), oracle=twice(oracle))


def test_integer_svdf(ferrule, tmp_path):
    filters = quantized(small(6, FEATURES), i8, 0.02), quantized(small(6, 3), i16, 1e-4)
    bias, history = quantized(small(3), np.int32, 1e-7), zeros(18, i16, scale=1e-3)
    how = options("SVDF", rank=2, fusedActivationFunction=ACTIVATION.RELU)
    x, result = given(values(i8, BATCH, FEATURES)), values(i8, scale=0.02, offset=-128)
    layer = op("SVDF", x, *filters, bias, history, options=how, like=result)
    assert_matches(ferrule, tmp_path, twice(layer), steps=1)


@pytest.mark.parametrize("form", FORMS, ids=str)
def test_integer_lstm(ferrule, tmp_path, form):
    """Single steps grow through a sequence, so this takes two steps of one element."""
    weights, states, norms = lstm_operands(**form)
    x, result = given(values(i8, BATCH, 1, FEATURES)), values(i8, scale=1 / 64, offset=3)
    hidden = values(i8, scale=1 / 128, offset=0) if form.get("projected") else result
    bias_scale = 1e-4 / 1024 if form.get("normalized") else 0.02 * x.scale
    operands = [
        *(quantized(w, i8, 0.02) for w in weights[:8]),
        *(quantized(w, i16, 1e-4) for w in weights[8:11]),
        *(quantized(w, np.int32, bias_scale) for w in weights[11:15]),
        quantized(weights[15], i8, 0.02),
        quantized(weights[16], np.int32, 0.02 * hidden.scale),
        zeros(states[0].array.shape[1], i8, scale=result.scale, zero_point=result.zero_point),
        zeros(CELLS, i16, scale=2**-11),
        *(quantized(w, i16, 1e-4) for w in norms),
    ]
    how = options("UnidirectionalSequenceLSTM", **TANH)
    layer = op("UNIDIRECTIONAL_SEQUENCE_LSTM", x, *operands, options=how, like=result)
    layer.intermediates = *[Tensor(i16([0]), 2**-12)] * 4, hidden
    assert_matches(ferrule, tmp_path, twice(layer), steps=1)


def test_refuses_what_it_cannot_unroll(ferrule, tmp_path):
    long = given(values(f32, BATCH, 5000, FEATURES))
    layer = op("UNIDIRECTIONAL_SEQUENCE_RNN", long, *rnn_operands(), options=options("SequenceRNN"))
    assert_refused(ferrule, tmp_path, layer, "5000 steps are over the limit")
    weights, states, _ = lstm_operands()
    layer = op("LSTM", sequence(True), *weights, *states, options=options("LSTM", kernelType=1))
    assert_refused(ferrule, tmp_path, layer, "the basic kernel")
