"""DETR (Carion et al., 2020), from weights with the names that Hugging Face Transformers gives."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx

from examples.demo import resnet
from examples.demo.builder import Array, Builder


def export(
    weights: Mapping[str, Array], config: Mapping[str, Any], height: int, width: int
) -> onnx.ModelProto:
    """A model for normalized RGB images [1, 3, height, width].

    Its output has YOLOv8's form, [1, 4 + classes, queries]: the centre and size of each box as
    fractions of the image, then the probability of each class.
    """
    net = Builder(weights)
    depth, queries, classes = config["d_model"], config["num_queries"], len(config["id2label"])
    rows, columns = (-(-size // resnet.STRIDE) for size in (height, width))
    places = net.constant(_sine_encoding(rows, columns, depth))
    slots = net.constant(weights["model.query_position_embeddings.weight"][np.newaxis])

    memory = resnet.features(net, "image", "model.backbone.conv_encoder.model.")
    memory = net.conv(memory, "model.input_projection")
    memory = net.transpose(net.reshape(memory, 1, depth, rows * columns), 0, 2, 1)
    heads = config["encoder_attention_heads"]
    for index in range(config["encoder_layers"]):
        layer = f"model.encoder.layers.{index}"
        placed = net.op("Add", memory, places)
        memory = _attend(net, memory, f"{layer}.self_attn", heads, placed, placed, memory)
        memory = _feed_forward(net, memory, layer)

    keys = net.op("Add", memory, places)
    x = net.constant(np.zeros((1, queries, depth), np.float32))
    heads = config["decoder_attention_heads"]
    for index in range(config["decoder_layers"]):
        layer = f"model.decoder.layers.{index}"
        placed = net.op("Add", x, slots)
        x = _attend(net, x, f"{layer}.self_attn", heads, placed, placed, x)
        x = _attend(net, x, f"{layer}.encoder_attn", heads, net.op("Add", x, slots), keys, memory)
        x = _feed_forward(net, x, layer)
    x = net.layer_norm(x, "model.decoder.layernorm")

    found = net.op("Concat", _boxes(net, x), _scores(net, x, classes), axis=2)
    net.op("Transpose", found, perm=[0, 2, 1], name="detections")
    return net.model(
        "detr", {"image": [1, 3, height, width]}, {"detections": [1, 4 + classes, queries]}
    )


def _sine_encoding(rows: int, columns: int, depth: int) -> Array:
    """[1, rows * columns, depth]: half of the depth encodes the row, and half the column."""
    places = (np.indices((rows, columns)).reshape(2, -1).T + 1) / (rows, columns)
    frequencies = 2 * np.pi / 10000 ** np.linspace(0, 1, depth // 4, endpoint=False)
    angles = places[..., np.newaxis] * frequencies
    waves: Array = np.stack([np.sin(angles), np.cos(angles)], axis=-1)
    return waves.reshape(1, -1, depth).astype(np.float32)


def _attend(
    net: Builder, x: str, module: str, heads: int, queries: str, keys: str, values: str
) -> str:
    depth = len(net.weights[f"{module}.q_proj.bias"])
    size = depth // heads

    def split(tokens: str, projection: str, scale: float = 1) -> str:
        return net.reshape(net.linear(tokens, f"{module}.{projection}", scale), 1, -1, heads, size)

    q = net.transpose(split(queries, "q_proj", size**-0.5), 0, 2, 1, 3)
    k = net.transpose(split(keys, "k_proj"), 0, 2, 3, 1)
    v = net.transpose(split(values, "v_proj"), 0, 2, 1, 3)
    y = net.op("MatMul", net.op("Softmax", net.op("MatMul", q, k)), v)
    y = net.linear(net.reshape(net.transpose(y, 0, 2, 1, 3), 1, -1, depth), f"{module}.out_proj")
    return net.layer_norm(net.op("Add", x, y), f"{module}_layer_norm")


def _feed_forward(net: Builder, x: str, layer: str) -> str:
    y = net.linear(net.op("Relu", net.linear(x, f"{layer}.fc1")), f"{layer}.fc2")
    return net.layer_norm(net.op("Add", x, y), f"{layer}.final_layer_norm")


def _boxes(net: Builder, x: str) -> str:
    for index, activation in enumerate(["Relu", "Relu", "Sigmoid"]):
        x = net.op(activation, net.linear(x, f"bbox_predictor.layers.{index}"))
    return x


def _scores(net: Builder, x: str, classes: int) -> str:
    # The extra class at the end means "no object".
    scores = net.op("Softmax", net.linear(x, "class_labels_classifier"))
    start, end, axis = np.array([[0], [classes], [2]], np.int64)
    return net.op("Slice", scores, start, end, axis)
