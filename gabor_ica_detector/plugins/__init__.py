"""All that a plugin imports."""

from gabor_ica_detector.model.errors import SettingError
from gabor_ica_detector.model.options import option
from gabor_ica_detector.model.types import Array, Arrays
from gabor_ica_detector.plugins.hooks import hookimpl
from gabor_ica_detector.plugins.protocols import AffineMap, FeatureExtractor, FilterBank

__all__ = [
    "AffineMap",
    "Array",
    "Arrays",
    "FeatureExtractor",
    "FilterBank",
    "SettingError",
    "hookimpl",
    "option",
]
