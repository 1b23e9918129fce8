"""A frozen ResNet-18, run by ONNX Runtime. It needs the extra `[pretrained]`."""

from __future__ import annotations

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from gabor_ica_detector.model.errors import SettingError
from gabor_ica_detector.plugins import Array, Arrays, FeatureExtractor, hookimpl, option
from gabor_ica_detector.transforms.resnet import resnet_model

# Wightman, Touvron and Jégou, "ResNet strikes back", 2021. Apache-2.0; trained on ImageNet.
REPOSITORY, FILE = "timm/resnet18.a1_in1k", "model.safetensors"
REVISION = "491b427b45c94c7fb0e78b5474cc919aff584bbf"
STRIDE, REACH = 16, 105  # pixels, of its third stage


@dataclass(frozen=True)
class Pretrained:
    """The second and third stages' activations of a ResNet-18 that was trained on ImageNet."""

    wants_colour: ClassVar[bool] = True

    weights: str = option("", "a ResNet-18's .safetensors file; empty: download one when teaching")

    def fit(self, pictures: list[Array], seed: int) -> Arrays:
        """Return the network as the bytes of an ONNX model, so that the library carries it."""
        for name in ("onnx", "onnxruntime", "safetensors"):
            _required(name)
        path = Path(self.weights).expanduser() if self.weights else _download()
        try:
            weights = _required("safetensors.numpy").load_file(path)
            model = resnet_model(weights, pictures, seed)
        except (OSError, KeyError, _required("safetensors").SafetensorError) as error:
            raise SettingError(
                f"{path}: not the weights of a ResNet-18, named as timm and torchvision do: {error}"
            ) from error
        return {"onnx": np.frombuffer(model, np.uint8)}

    def extractor(self, state: Arrays) -> FeatureExtractor:
        """Run the stored network on the calling thread alone."""
        runtime = _required("onnxruntime")
        options = runtime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        session = runtime.InferenceSession(
            state["onnx"].tobytes(), options, ["CPUExecutionProvider"]
        )
        return FeatureExtractor(
            lambda bgr: session.run(None, {"bgr": bgr[None]})[0][0], REACH, STRIDE
        )


def _required(module: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise SettingError(
            f"{module.partition('.')[0]} is missing: install this package "
            "with its extra, as in `pip install '.[pretrained]'`"
        ) from error


def _download() -> Path:
    hub = _required("huggingface_hub")
    try:
        return Path(hub.hf_hub_download(REPOSITORY, FILE, revision=REVISION))
    except Exception as error:  # The hub's errors have no common base across its versions.
        raise SettingError(
            f"could not download {REPOSITORY} ({type(error).__name__}). Teach on a machine with a "
            f"network, or fetch https://huggingface.co/{REPOSITORY}/resolve/{REVISION}/{FILE} "
            "and give its path as the option pretrained.weights"
        ) from error


@hookimpl
def transforms() -> dict[str, type]:
    """Offer `pretrained`."""
    return {"pretrained": Pretrained}
