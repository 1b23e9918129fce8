"""Teach objects from a few views, and find them in camera frames."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gabor_ica_detector.model.errors import DetectorError

if TYPE_CHECKING:
    from gabor_ica_detector.detector import Detector
    from gabor_ica_detector.formats.library import Library
    from gabor_ica_detector.model.detection import Detection, OrientedBox
    from gabor_ica_detector.model.picture import Annotation, Picture
    from gabor_ica_detector.pose.camera import Camera
    from gabor_ica_detector.teacher import teach

__version__ = "0.5.1"
__all__ = [
    "Annotation",
    "Camera",
    "Detection",
    "Detector",
    "DetectorError",
    "Library",
    "OrientedBox",
    "Picture",
    "teach",
]

# Imported on first use, so that `gabor-ica --help` does not wait for NumPy and numba.
_HOMES = {
    "Annotation": "model.picture",
    "Camera": "pose.camera",
    "Detection": "model.detection",
    "Detector": "detector",
    "Library": "formats.library",
    "OrientedBox": "model.detection",
    "Picture": "model.picture",
    "teach": "teacher",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
