from gabor_ica_example.correlation import Correlation
from gabor_ica_example.edges import Edges
from gabor_ica_example.prototypes import Prototypes

from gabor_ica_detector.plugins.conformance import CompressorConformance, TransformConformance
from gabor_ica_detector.testing import MethodConformance


class TestEdges(TransformConformance):
    plugin = Edges()


class TestPrototypes(CompressorConformance):
    plugin = Prototypes()


class TestCorrelation(MethodConformance):
    plugin = Correlation()
