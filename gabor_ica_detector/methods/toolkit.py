"""All that a method plugin imports, beside `gabor_ica_detector.plugins`."""

from gabor_ica_detector.kernels.pyramid import build_pyramid
from gabor_ica_detector.kernels.threads import Workers
from gabor_ica_detector.methods.protocol import Finder, FitContext, Method, Plugins
from gabor_ica_detector.methods.ranking import Candidates, RankedFinder, calibrate
from gabor_ica_detector.methods.transform_runner import TransformRunner
from gabor_ica_detector.model.detection import Detection
from gabor_ica_detector.model.library import LibraryContents
from gabor_ica_detector.model.search import Search

__all__ = [
    "Candidates",
    "Detection",
    "Finder",
    "FitContext",
    "LibraryContents",
    "Method",
    "Plugins",
    "RankedFinder",
    "Search",
    "TransformRunner",
    "Workers",
    "build_pyramid",
    "calibrate",
]
