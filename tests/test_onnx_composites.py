"""Operators that Ferrule composes from several of its own, against ONNX Runtime.

The node tests have each of ONNX's operators in its plain forms. These are the other forms, with
constant weights, and ONNX Runtime's own operators.
"""

from itertools import product

import numpy as np
import pytest
from agreement import BACKENDS
from onnx_cases import RANDOM, assert_matches, case, f32, integers, positive, reals, u8
from onnx_models import given, op

IMAGE = given(reals(2, 4, 7, 9))
LINE = given(reals(2, 4, 9))
VOLUME = given(reals(2, 4, 5, 6, 4))
DEEP = {"strides": [2, 1, 2], "pads": [1, 0, 1, 2, 1, 0]}

WINDOWS = [
    case(op("Conv", VOLUME, reals(6, 2, 3, 2, 2), reals(6), group=2, dilations=[2, 1, 1], **DEEP)),
    case(
        op(
            "ConvTranspose",
            VOLUME,
            reals(4, 3, 3, 2, 2),
            reals(6),
            group=2,
            output_padding=[1, 0, 1],
            **DEEP,
        )
    ),
    case(op("ConvTranspose", IMAGE, reals(4, 3, 2, 2), reals(3), strides=[2, 2])),
    case(
        op(
            "ConvTranspose",
            IMAGE,
            reals(4, 1, 4, 3),
            group=4,
            strides=[2, 3],
            pads=[1, 0, 1, 2],
            dilations=[1, 2],
        )
    ),
    case(op("ConvTranspose", IMAGE, reals(4, 2, 3, 3), strides=[2, 2], output_shape=[14, 16])),
    *(
        case(op("ConvTranspose", LINE, reals(4, 2, 3), strides=[2], auto_pad=mode))
        for mode in ["SAME_UPPER", "SAME_LOWER", "VALID"]
    ),
    *(
        case(
            op(
                "AveragePool",
                VOLUME,
                kernel_shape=[3, 2, 2],
                ceil_mode=1,
                count_include_pad=count,
                **DEEP,
            )
        )
        for count in [0, 1]
    ),
    *(
        case(op("MaxPool", VOLUME, outputs=2, kernel_shape=[3, 2, 2], storage_order=order, **DEEP))
        for order in [0, 1]
    ),
    case(
        op(
            "MaxPool",
            given(integers(u8, 2, 3, 7, 6, bound=2)),
            outputs=2,
            kernel_shape=[3, 3],
            strides=[2, 2],
            pads=[1] * 4,
            ceil_mode=1,
        )
    ),
    case(op("LpPool", IMAGE, kernel_shape=[3, 2], pads=[1] * 4, p=3)),
    case(op("GlobalAveragePool", VOLUME)),
    case(op("Col2Im", given(reals(2, 12, 12)), [5, 6], [2, 3], strides=[2, 1], pads=[1, 0, 0, 0])),
    case(op("LRN", IMAGE, size=3, alpha=0.5, beta=0.6, bias=2.0)),
    case(
        op(
            "com.microsoft:FusedConv",
            IMAGE,
            reals(3, 4, 1, 1),
            reals(3),
            given(reals(2, 3, 7, 9)),
            activation="Relu",
        )
    ),
    *(
        case(
            op(
                "com.microsoft:FusedConv",
                IMAGE,
                reals(3, 4, 3, 3),
                activation=name,
                activation_params=values,
            )
        )
        for name, values in [
            ("Clip", [-1.0, 6.0]),
            ("LeakyRelu", [0.3]),
            ("HardSigmoid", [0.1, 0.4]),
        ]
    ),
]

GRID = given(reals(2, 5, 6, 2))
REGIONS = given(f32([[1, 0.5, 14, 9], [-4, 2, 3, 30], [5, 5, 5.5, 5.2]])), given([1, 0, 1])
SAMPLING = [
    *(
        case(op("GridSample", IMAGE, GRID, mode=mode, padding_mode=padding, align_corners=corners))
        for mode, padding, corners in product(
            ["linear", "nearest", "cubic"], ["zeros", "border", "reflection"], [0, 1]
        )
    ),
    case(op("GridSample", VOLUME, given(reals(2, 2, 3, 4, 3) / 3))),
    *(
        case(
            op(
                "RoiAlign",
                IMAGE,
                *REGIONS,
                output_height=2,
                output_width=3,
                spatial_scale=0.5,
                **how,
            ),
            opset,
        )
        for how, opset in [({}, 10), ({}, 16), ({"mode": "max", "sampling_ratio": 2}, 16)]
    ),
    case(
        op(
            "DeformConv",
            IMAGE,
            reals(6, 2, 3, 2),
            given(reals(2, 24, 4, 7)),
            reals(6),
            given(positive(2, 12, 4, 7)),
            group=2,
            offset_group=2,
            strides=[2, 1],
            pads=[1, 0, 1, 0],
            dilations=[1, 2],
        )
    ),
    *(
        case(op("Resize", IMAGE, None, None, [2, 4, 3, 13], **how))
        for how in [
            {"mode": "cubic"},
            {"mode": "cubic", "exclude_outside": 1, "cubic_coeff_a": -0.5},
            {"mode": "cubic", "antialias": 1, "exclude_outside": 1},
            {"mode": "linear", "antialias": 1, "exclude_outside": 1},
        ]
    ),
    *(
        case(op("Resize", VOLUME, None, f32([1, 1, 2, 0.5, 1.5]), mode=m))
        for m in ["nearest", "linear"]
    ),
    case(op("Resize", IMAGE, None, f32([2, 1.5, 1, 2]))),
]

BOXES = RANDOM.uniform(0, 4, (2, 60, 4)).astype(f32)
SELECTION = [
    *(
        case(
            op(
                "NonMaxSuppression",
                given(BOXES),
                given(reals(2, 3, 60)),
                [9],
                f32([0.3]),
                f32([0.5]),
                center_point_box=centred,
            )
        )
        for centred in [0, 1]
    ),
    case(op("GatherND", IMAGE, op("Transpose", op("NonZero", op("Greater", IMAGE, f32(3)))))),
    case(op("TopK", given(integers(np.int64, 3, 20, 2, bound=3)), [7], outputs=2, axis=1)),
    case(op("TopK", IMAGE, outputs=2, k=2), opset=9),
    case(op("Unique", given(integers(np.int64, 2, 9, 1, bound=1)), outputs=4, axis=1, sorted=0)),
    case(op("GatherElements", IMAGE, given(integers(np.int32, 1, 4, 12, 5, bound=6)), axis=2)),
    case(op("GatherND", IMAGE, given(integers(np.int64, 2, 3, 2, bound=3)), batch_dims=1)),
    case(op("Pad", LINE, [0, 1, -2, 1, 0, 3], given(f32(7)))),
]

EINSUM = [
    case(op("Einsum", *(given(reals(*shape)) for shape in shapes), equation=equation))
    for equation, *shapes in [
        ("bhqd,bhkd->bhqk", (2, 3, 4, 5), (2, 3, 6, 5)),
        ("...ij,...jk", (2, 1, 3, 4), (1, 5, 4, 2)),
        ("ab,bc,cd->da", (2, 3), (3, 4), (4, 5)),
        ("iji,k->kj", (3, 2, 3), (4,)),
        ("cb,a", (2, 3), (4,)),
    ]
]


def recurrent(kind, gates, directions=1, peepholes=(), **attributes):
    weights = reals(directions, gates * 3, 9) / 4, reals(directions, gates * 3, 3) / 4
    states = [given(reals(directions, 4, 3)) for _ in range(2 if kind == "LSTM" else 1)]
    lengths = given(np.int32([5, 2, 1, 4]))
    operands = given(reals(5, 4, 9)), *weights, reals(directions, gates * 6), lengths, *states
    return case(
        op(kind, *operands, *peepholes, outputs=1 + len(states), hidden_size=3, **attributes)
    )


RECURRENT = [
    recurrent("RNN", 1, direction="reverse", activations=["LeakyRelu"], activation_alpha=[0.3]),
    recurrent("GRU", 3, 2, direction="bidirectional"),
    recurrent("GRU", 3, linear_before_reset=1, clip=0.8),
    recurrent("LSTM", 4, 2, [reals(2, 9)], direction="bidirectional"),
    recurrent("LSTM", 4, input_forget=1),
    recurrent("LSTM", 4, clip=0.7),
    recurrent(
        "LSTM",
        4,
        activations=["HardSigmoid", "Softsign", "Relu"],
        activation_alpha=[0.3],
        activation_beta=[0.4],
    ),
]

SIGNAL = [
    *(
        case(op("DFT", given(reals(2, length, 2)), inverse=length % 2))
        for length in [1, 7, 64, 400]
    ),
    case(op("DFT", given(reals(2, 9, 3, 1)), 12, axis=1, onesided=1), opset=17),
    case(op("STFT", given(reals(2, 100, 1)), 7, op("HannWindow", 20))),
    case(op("MelWeightMatrix", 20, 400, 16000, f32(60), f32(7600))),
]

TOKENS = given(reals(2, 5, 8))
OTHERS = given(reals(2, 6, 8)), given(reals(2, 6, 8))
ANGLES = reals(9, 2), reals(9, 2)
TRANSFORMER = [
    *(case(op(f"com.microsoft:{kind}", TOKENS)) for kind in ["Gelu", "FastGelu", "QuickGelu"]),
    *(case(op(f"com.microsoft:{kind}", TOKENS, reals(8))) for kind in ["BiasGelu", "FastGelu"]),
    case(op("com.microsoft:FusedMatMul", TOKENS, OTHERS[0], transB=1, alpha=0.5)),
    case(op("com.microsoft:FusedMatMul", TOKENS, reals(5, 2, 3), transA=1, transBatchA=1)),
    case(
        op(
            "com.microsoft:FusedGemm",
            given(reals(3, 5)),
            reals(5, 2),
            reals(2),
            activation="LeakyRelu",
            activation_alpha=0.2,
        )
    ),
    case(op("SimplifiedLayerNormalization", TOKENS, reals(8), epsilon=0.1)),
    case(
        op(
            "com.microsoft:SkipLayerNormalization",
            TOKENS,
            given(reals(2, 5, 8)),
            reals(8),
            reals(8),
            reals(8),
        )
    ),
    case(
        op(
            "com.microsoft:SkipSimplifiedLayerNormalization",
            TOKENS,
            reals(5, 8),
            reals(8),
            reals(8),
        )
    ),
    case(op("GroupNormalization", IMAGE, reals(2), reals(2), num_groups=2), opset=18),
    *(
        case(
            op(
                "com.microsoft:Attention",
                TOKENS,
                reals(8, 24) / 4,
                reals(24),
                mask,
                num_heads=2,
                **how,
            )
        )
        for mask, how in [
            (given(np.int32([5, 3])), {}),
            (given(np.int32(reals(2, 5) > -1)), {"scale": 0.3}),
            (None, {"unidirectional": 1}),
        ]
    ),
    case(
        op(
            "com.microsoft:MultiHeadAttention",
            TOKENS,
            *OTHERS,
            reals(24),
            given(np.int32([6, 2])),
            reals(1, 2, 5, 6),
            num_heads=2,
        )
    ),
    case(
        op(
            "com.microsoft:MultiHeadAttention",
            TOKENS,
            TOKENS,
            TOKENS,
            None,
            None,
            None,
            given(reals(2, 2, 3, 4)),
            given(reals(2, 2, 3, 4)),
            outputs=3,
            num_heads=2,
            unidirectional=1,
        )
    ),
    case(
        op(
            "com.microsoft:QAttention",
            given(integers(u8, 2, 5, 8)),
            integers(np.int8, 8, 24, bound=63),
            reals(24),
            given(f32(0.01)),
            f32(0.01),
            given(np.int32([5, 3])),
            given(u8(120)),
            np.int8(1),
            num_heads=2,
        )
    ),
    case(
        op(
            "com.microsoft:EmbedLayerNormalization",
            given(np.int32([[4, 0, 6], [1, 1, 2]])),
            given(np.int32([[0, 0, 1], [0, 1, 1]])),
            reals(7, 8),
            reals(4, 8),
            reals(2, 8),
            reals(8),
            reals(8),
            given(np.int32([[1, 1, 1], [1, 1, 0]])),
            outputs=3,
        )
    ),
    case(op("com.microsoft:RotaryEmbedding", TOKENS, given([3]), *ANGLES)),
    case(
        op(
            "com.microsoft:RotaryEmbedding",
            TOKENS,
            given(abs(integers(np.int64, 2, 5, bound=8))),
            *ANGLES,
            interleaved=1,
            num_heads=1,
            rotary_embedding_dim=4,
        )
    ),
]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("root", "opset", "steps"),
    WINDOWS + SAMPLING + SELECTION + EINSUM + RECURRENT + SIGNAL + TRANSFORMER,
)
def test_matches_onnx_runtime(ferrule, tmp_path, root, opset, steps, backend):
    assert_matches(ferrule, tmp_path, root, opset, steps, backend)
