"""The transform `pretrained`, on the real weights."""

import sys

import cv2
import numpy as np
import pytest
from test_detector import labels_found

import gabor_ica_detector as gid
from gabor_ica_detector.kernels.pyramid import build_pyramid
from gabor_ica_detector.kernels.threads import SERIAL
from gabor_ica_detector.methods import load_finder
from gabor_ica_detector.methods.cascade.candidates import CandidateSearch
from gabor_ica_detector.model.search import Search
from gabor_ica_detector.transforms import pretrained
from gabor_ica_detector.transforms.pretrained import Pretrained

safetensors = pytest.importorskip("safetensors.numpy")
pytest.importorskip("onnxruntime")


@pytest.fixture(scope="module")
def weights_path():
    return pretrained._download()


def reference(weights, bgr):
    """The first stage of a ResNet and the start of its second, in NumPy: (rows, columns, 128)."""

    def windows(x, side, stride, fill=0):
        x = np.pad(x, [(side // 2,) * 2] * 2 + [(0, 0)], constant_values=fill)
        return np.lib.stride_tricks.sliding_window_view(x, (side, side), (0, 1))[::stride, ::stride]

    def layer(x, conv, norm, stride=1):
        filters = weights[f"{conv}.weight"]
        y = np.tensordot(windows(x, filters.shape[2], stride), filters, ([2, 3, 4], [1, 2, 3]))
        y = (y - weights[f"{norm}.running_mean"]) / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
        return y * weights[f"{norm}.weight"] + weights[f"{norm}.bias"]

    x = (bgr[..., ::-1] - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    x = windows(layer(x, "conv1", "bn1", 2).clip(0), 3, 2).max(axis=(3, 4))
    for name in ("layer1.0", "layer1.1", "layer2.0", "layer2.1"):
        stride = 1 + (name == "layer2.0")
        y = layer(x, f"{name}.conv1", f"{name}.bn1", stride).clip(0)
        if stride > 1:
            x = layer(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        x = (x + layer(y, f"{name}.conv2", f"{name}.bn2")).clip(0)
    return x


def test_the_stored_network_computes_the_published_one(weights_path, frames):
    picture = cv2.resize(frames[0].pixels, (128, 96), interpolation=cv2.INTER_AREA) / np.float32(
        255
    )
    transform = Pretrained(weights=str(weights_path))
    result = transform.extractor(transform.fit([picture], 0)).run(picture)
    expected = reference(safetensors.load_file(weights_path), picture)
    expected = expected.reshape(6, 2, 8, 2, 128).mean(axis=(1, 3))
    assert result.shape == (6, 8, 384)
    assert np.corrcoef(result[..., :128].ravel(), expected.ravel())[0, 1] > 0.97


def test_a_library_carries_its_network(
    objects_folder, background_folder, frames, tmp_path, monkeypatch
):
    library = gid.teach(
        objects_folder, background=background_folder, transform="pretrained", effort=0.1
    )
    library.save(tmp_path / "parts.gica")
    for module in ("huggingface_hub", "onnx", "safetensors"):
        monkeypatch.setitem(sys.modules, module, None)
    detector = gid.Detector(gid.Library.load(tmp_path / "parts.gica"))
    found = detector.detect(frames[0].pixels)
    assert labels_found(found, frames[0]) == ["board", "bracket", "gear"]
    assert detector.with_settings(threads=2).detect(frames[0].pixels) == found

    # The dense head takes part: one that sees only background makes every candidate less likely.
    def likeliest():
        networks, search = load_finder(library).candidate_filter, Search.between(40, 640, 3)
        candidates = CandidateSearch(networks, build_pyramid(frames[0].pixels), search, SERIAL)
        return candidates.first().probabilities.max(initial=0)

    before = likeliest()
    last = max(name for name in library.arrays if name.startswith("dense/head/"))
    library.arrays[last] = library.arrays[last].copy()
    library.arrays[last][-1] += 50
    assert 1 - likeliest() > 10 * (1 - before)


def test_a_missing_extra_says_what_to_install(objects_folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(gid.DetectorError, match=r"onnxruntime is missing.*\[pretrained\]"):
        gid.teach(objects_folder, transform="pretrained")


def test_no_network_says_which_file_to_bring(objects_folder, monkeypatch):
    def offline(*_, **__):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    with pytest.raises(gid.DetectorError, match=r"model\.safetensors.*pretrained\.weights"):
        gid.teach(objects_folder, transform="pretrained")


@pytest.mark.parametrize("content", [None, b"no tensors", safetensors.save({"other": np.zeros(3)})])
def test_a_file_of_other_weights_is_refused(objects_folder, tmp_path, content):
    if content:
        (tmp_path / "mine").write_bytes(content)
    with pytest.raises(gid.DetectorError, match="mine: not the weights of a ResNet-18"):
        gid.teach(
            objects_folder,
            transform="pretrained",
            options={"pretrained.weights": str(tmp_path / "mine")},
        )
