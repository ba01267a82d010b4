"""TFLite's subgraphs, variables and signatures."""

import numpy as np
import pytest
from agreement import BACKENDS, assert_agrees, refusal
from tflite_models import (
    RESOURCE,
    Graph,
    Tensor,
    build,
    given,
    handle,
    op,
    options,
    run_litert,
    serialize,
)

f32 = np.float32
X = np.arange(-5, 7, dtype=f32).reshape(3, 4) / 4
WEIGHTS = np.linspace(-1, 1, 16, dtype=f32).reshape(4, 4)


def less(a, b):
    return op("LESS", a, b, like=np.bool_(0))


def branch(condition, x):
    a, b = given(X), given(X)
    then, otherwise = Graph([op("TANH", a)]), Graph([op("MUL", b, f32([3]))])
    table = options("If", thenSubgraphIndex=then, elseSubgraphIndex=otherwise)
    return op("IF", condition, x, options=table, like=x)


def repeat(count, step, *values):
    """`step` maps `values` to their next values, or gives a Graph that does."""

    def parameters():
        return [given(value) for value in (0, *(getattr(v, "like", v) for v in values))]

    tested, (counter, *stepped) = parameters(), parameters()
    results = step(*stepped)
    inner = results if isinstance(results, Graph) else Graph(results)
    condition = Graph([less(tested[0], count)], tested)
    body = Graph([op("ADD", counter, 1), *inner.outputs], (counter, *stepped), inner.effects)
    table = options("While", condSubgraphIndex=condition, bodySubgraphIndex=body)
    return op("WHILE", 0, *values, options=table, like=(0, *values))


def assign(variable, value):
    return op("ASSIGN_VARIABLE", variable, value, outputs=0)


def read(variable):
    return op("READ_VARIABLE", variable, like=X)


def initialize(**values):
    graph = Graph([], effects=[assign(handle(name), value) for name, value in values.items()])
    return op("CALL_ONCE", options=options("CallOnce", initSubgraphIndex=graph), outputs=0)


def accumulator():
    """Adds its input, times a variable that never changes, to a running total."""
    total = op("ADD", read(handle("total")), op("MUL", given(X), read(handle("factor"))))
    start = initialize(total=X, factor=X + 2)
    return Graph([total], effects=(start, assign(handle("total"), total)))


def variable_in_a_loop():
    def step(variable, x):
        return Graph([variable, x], effects=[assign(variable, op("ADD", read(variable), x))])

    loop = repeat(3, step, handle("v"), given(X))
    return Graph([read(loop[1])], effects=[initialize(v=X + 1)])


def recurrence():
    def step(x, weights):
        product = op("FULLY_CONNECTED", x, weights, None, options=options("FullyConnected"))
        return [op("TANH", product), weights]

    return Graph([repeat(5, step, given(X), Tensor(WEIGHTS))[1]])


MODELS = {
    "if, true": lambda: branch(given(np.bool_([1])), given(X)),
    "if, false": lambda: branch(given(np.bool_([0])), given(X)),
    "if, constant": lambda: branch(np.bool_([0]), given(X)),
    "while": recurrence,
    "while, no iterations": lambda: Graph([repeat(0, lambda x: [op("NEG", x)], given(X))[1]]),
    "variables": accumulator,
    "a variable in a loop": variable_in_a_loop,
}


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", MODELS)
def test_matches_litert(ferrule, tmp_path, name, backend):
    model, inputs = build(MODELS[name]())
    assert_agrees(ferrule, tmp_path, serialize(model), inputs, backend, run_litert(model, inputs))


def test_a_batch_of_one_can_be_resized(ferrule, tmp_path):
    model, inputs = build(op("NEG", given(X[:1])))
    (name,), (output,) = inputs, run_litert(model, inputs)
    assert_agrees(ferrule, tmp_path, serialize(model), {name: X}, "cpu", {output: -X})


def test_a_variable_must_have_a_value(ferrule, tmp_path):
    model, inputs = build(op("ADD", given(X), read(handle("v"))))
    assert "the variable has no value yet" in refusal(ferrule, tmp_path, serialize(model), inputs)


def test_a_handle_must_be_known(ferrule, tmp_path):
    model, inputs = build(op("ADD", given(X), read(RESOURCE)))
    assert "not the handle of one known" in refusal(ferrule, tmp_path, serialize(model), inputs)


@pytest.mark.parametrize(("index", "cause"), [(1, "nested more than 32"), (9, "names no subgraph")])
def test_a_subgraph_must_not_call_itself_or_nothing(ferrule, tmp_path, index, cause):
    x = given(X)
    inner = Graph([branch(np.bool_([1]), x)])
    table = options("If", thenSubgraphIndex=inner, elseSubgraphIndex=inner)
    model, inputs = build(op("IF", np.bool_([1]), given(X), options=table, like=X))
    model.subgraphs[1].operators[0].builtinOptions.thenSubgraphIndex = index
    assert cause in refusal(ferrule, tmp_path, serialize(model), inputs)
