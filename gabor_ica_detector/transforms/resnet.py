"""Build a ResNet-18's first three stages as an 8-bit ONNX model, from its published weights."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

from gabor_ica_detector.plugins import Array, Arrays

if TYPE_CHECKING:  # The module must import without the extra.
    import onnx

MEAN, DEVIATION = (0.406, 0.456, 0.485), (0.225, 0.224, 0.229)  # of ImageNet's blue, green and red
BATCH_NORM_EPSILON = 1e-5
OPSET, IR_VERSION = 13, 8  # old enough for any ONNX Runtime that installs on Python 3.10
MOSAICS, TILES, TILE = 8, 3, 96  # the pictures that set the activations' ranges


def resnet_model(weights: Arrays, pictures: list[Array], seed: int) -> bytes:
    """Map `bgr`, (1, height, width, 3) from 0 to 1, to (1, height / 16, width / 16, 384).

    `pictures` are BGR from 0 to 1, and show the quantiser what the network will see.
    """
    import onnx
    from onnxruntime import quantization

    rng = np.random.default_rng(seed)
    samples = iter([{"bgr": _mosaic(pictures, rng)[None]} for _ in range(MOSAICS)])

    class Reader(quantization.CalibrationDataReader):
        def get_next(self) -> Arrays | None:
            return next(samples, None)

    with tempfile.TemporaryDirectory() as folder:
        exact, rounded = Path(folder, "exact.onnx"), Path(folder, "rounded.onnx")
        onnx.save(float_model(weights), exact)
        quantization.quantize_static(
            exact,
            rounded,
            Reader(),
            quant_format=quantization.QuantFormat.QOperator,
            op_types_to_quantize=["Conv", "Add", "Relu", "MaxPool"],
            activation_type=quantization.QuantType.QUInt8,
            per_channel=True,
            reduce_range=True,  # 7-bit weights: AVX2's products of 8-bit ones overflow
        )
        return rounded.read_bytes()


def _mosaic(pictures: list[Array], rng: np.random.Generator) -> Array:
    """Some of the pictures side by side, at various contrasts and with some noise."""
    tiles = [
        cv2.resize(pictures[rng.integers(len(pictures))], (TILE, TILE)) * rng.uniform(0.7, 1.6)
        + rng.normal(0, 0.3 * rng.random() ** 4, (TILE, TILE, 3))
        for _ in range(TILES**2)
    ]
    rows = [np.hstack(tiles[row::TILES]) for row in range(TILES)]
    return np.vstack(rows).clip(0, 1).astype(np.float32)


def float_model(weights: Arrays) -> onnx.ModelProto:
    """The network before it is quantised, with each batch normalisation folded into its filters."""
    from onnx import TensorProto, helper, numpy_helper

    nodes: list[onnx.NodeProto] = []
    constants: list[onnx.TensorProto] = []

    def node(kind: str, *inputs: str | Array, **attributes: Any) -> str:
        names = []
        for value in inputs:
            if not isinstance(value, str):
                constants.append(
                    numpy_helper.from_array(value.astype(np.float32), f"c{len(constants)}")
                )
            names.append(value if isinstance(value, str) else constants[-1].name)
        name = f"n{len(nodes)}"
        nodes.append(helper.make_node(kind, names, [name], name, **attributes))
        return name

    def convolve(source: str, filters: Array, norm: str, stride: int) -> str:
        gain = weights[f"{norm}.weight"] / np.sqrt(
            weights[f"{norm}.running_var"] + BATCH_NORM_EPSILON
        )
        bias = weights[f"{norm}.bias"] - gain * weights[f"{norm}.running_mean"]
        shape = {"strides": [stride] * 2, "pads": [filters.shape[2] // 2] * 4}
        return node("Conv", source, filters * gain[:, None, None, None], bias, **shape)

    def block(source: str, name: str, stride: int) -> str:
        inner = node(
            "Relu", convolve(source, weights[f"{name}.conv1.weight"], f"{name}.bn1", stride)
        )
        inner = convolve(inner, weights[f"{name}.conv2.weight"], f"{name}.bn2", 1)
        if stride > 1:
            filters = weights[f"{name}.downsample.0.weight"]
            source = convolve(source, filters, f"{name}.downsample.1", stride)
        return node("Relu", node("Add", inner, source))

    last = node("Div", node("Sub", "bgr", np.array(MEAN)), np.array(DEVIATION))
    last = node("Transpose", last, perm=[0, 3, 1, 2])
    last = node("Relu", convolve(last, weights["conv1.weight"][:, ::-1], "bn1", 2))
    stages = [node("MaxPool", last, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)]
    for stage, stride in (1, 1), (2, 2), (3, 2):
        stages.append(block(block(stages[-1], f"layer{stage}.0", stride), f"layer{stage}.1", 1))
    finer = node("AveragePool", stages[2], kernel_shape=[2, 2], strides=[2, 2])
    last = node("Transpose", node("Concat", finer, stages[3], axis=1), perm=[0, 2, 3, 1])
    graph = helper.make_graph(
        nodes,
        "resnet18",
        [helper.make_tensor_value_info("bgr", TensorProto.FLOAT, [1, "height", "width", 3])],
        [helper.make_tensor_value_info(last, TensorProto.FLOAT, [1, "rows", "columns", None])],
        constants,
    )
    versions = {"opset_imports": [helper.make_opsetid("", OPSET)], "ir_version": IR_VERSION}
    model = helper.make_model(graph, **versions)
    helper.set_model_props(model, {"onnx.quant.pre_process": "onnxruntime.quant"})  # already folded
    return model
