"""Each built-in compressor against its mathematics."""

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from gabor_ica_detector.compressors.ica import Ica
from gabor_ica_detector.compressors.pca import Pca
from gabor_ica_detector.plugins.conformance import CompressorConformance
from gabor_ica_detector.plugins.fitted import ReadyCompressor

RNG = np.random.default_rng(0)
SOURCES = RNG.exponential(size=(4000, 4))
MIXED = (SOURCES @ RNG.standard_normal((4, 10)) + 3).astype(np.float32)


class TestIca(CompressorConformance):
    plugin = Ica()


class TestPca(CompressorConformance):
    plugin = Pca()


class TestWhitenedPca(CompressorConformance):
    plugin = Pca(whiten=True)


def codes(plugin, components=4):
    return ReadyCompressor("tested", plugin, {}).fit(MIXED, components, 0).apply(MIXED)


def test_pca_keeps_the_largest_eigenvalues_of_the_covariance():
    eigenvalues = np.linalg.eigvalsh(np.cov(MIXED.T))[::-1]
    np.testing.assert_allclose(np.cov(codes(Pca(), 3).T), np.diag(eigenvalues[:3]), atol=1e-2)


@pytest.mark.parametrize("plugin", [Pca(whiten=True), Ica()])
def test_whitened_codes_are_centred_and_uncorrelated(plugin):
    np.testing.assert_allclose(codes(plugin).mean(axis=0), 0, atol=1e-3)
    np.testing.assert_allclose(np.cov(codes(plugin).T), np.eye(4), atol=1e-2)


def test_ica_recovers_the_sources_with_their_signs_and_pca_does_not():
    def likeness(plugin):
        return np.corrcoef(SOURCES.T, codes(plugin).T)[:4, 4:].max(axis=1).min()

    assert likeness(Ica()) > 0.99
    assert likeness(Pca(whiten=True)) < 0.9


def test_ica_leaves_the_distances_of_whitened_pca():
    np.testing.assert_allclose(
        pdist(codes(Ica())[:50]), pdist(codes(Pca(whiten=True))[:50]), rtol=1e-3
    )


@pytest.mark.parametrize("plugin", [Pca(), Ica()])
def test_directions_that_hold_only_rounding_errors_are_dropped(plugin):
    assert codes(plugin, 10).shape[1] == 4
