"""Each built-in transform against its mathematics, or an independent implementation."""

import numpy as np
import pytest
from scipy import ndimage

from gabor_ica_detector.plugins.conformance import TransformConformance
from gabor_ica_detector.transforms.fourier import Fourier
from gabor_ica_detector.transforms.gabor import Gabor
from gabor_ica_detector.transforms.gaussian_derivative import GaussianDerivative


class TestGabor(TransformConformance):
    plugin = Gabor()


class TestGaussianDerivative(TransformConformance):
    plugin = GaussianDerivative()


class TestFourier(TransformConformance):
    plugin = Fourier()


def at_centre(transform, picture):
    """Each filter's complex response to a function of x and y."""
    filters = transform.bank({}).filters
    y, x = np.mgrid[: filters.shape[1], : filters.shape[2]] - filters.shape[1] // 2
    return (filters * picture(x, y)).sum(axis=(1, 2))


def grating(frequency, angle, phase=0.3):
    return lambda x, y: np.cos(frequency * (x * np.cos(angle) + y * np.sin(angle)) + phase)


@pytest.mark.parametrize("transform", [Gabor(), GaussianDerivative(), Fourier()])
def test_brightness_gives_no_response(transform):
    assert abs(at_centre(transform, lambda x, y: 1)).max() < 1e-12


def test_gabor_is_the_filter_of_scikit_image():
    reference = pytest.importorskip("skimage.filters")
    for index, ours in enumerate(Gabor(sigma=2.6).bank({}).filters):
        theirs = reference.gabor_kernel(1.32 / (2 * np.pi), index * np.pi / 6, 1, 2.6, 2.6, 6)
        rim = (len(theirs) - len(ours)) // 2
        theirs = theirs[rim:-rim, rim:-rim]
        assert abs(ours - theirs / abs(theirs).sum()).max() < 0.025 * abs(ours).max()


@pytest.mark.parametrize("transform", [Gabor(), Gabor(sigma=2.6), GaussianDerivative()])
@pytest.mark.parametrize("index", range(6))
def test_the_matching_orientation_answers_most(transform, index):
    assert abs(at_centre(transform, grating(1.32, index * np.pi / 6))).argmax() == index


def test_gabor_peaks_at_its_frequency_whatever_the_phase():
    gabor, frequencies = Gabor(sigma=2.6), np.arange(0.32, 3, 0.1)
    tuning = [abs(at_centre(gabor, grating(frequency, 0))[0]) for frequency in frequencies]
    assert frequencies[np.argmax(tuning)] == pytest.approx(1.32)
    phases = [abs(at_centre(gabor, grating(1.32, 0, phase))[0]) for phase in range(6)]
    assert phases == pytest.approx([0.5] * 6, abs=0.02)


def test_gaussian_derivatives_are_those_of_scipy():
    impulse = np.pad([[1.0]], 5)

    def theirs(down, across):
        kernel = ndimage.gaussian_filter(impulse, 2, (down, across), mode="constant", truncate=2.5)
        return 2 ** (down + across) * kernel[::-1, ::-1]

    for index, ours in enumerate(GaussianDerivative(sigma=2).bank({}).filters):
        cos, sin = np.cos(index * np.pi / 6), np.sin(index * np.pi / 6)
        first = cos * theirs(0, 1) + sin * theirs(1, 0)
        second = cos**2 * theirs(0, 2) + 2 * cos * sin * theirs(1, 1) + sin**2 * theirs(2, 0)
        np.testing.assert_allclose(ours.imag, first, atol=1e-12)
        np.testing.assert_allclose(ours.real, second, atol=0.06 * abs(second).max())


@pytest.mark.parametrize("fourier", [Fourier(), Fourier(reach=4, frequencies=20)])
def test_fourier_is_the_fft_of_the_windowed_patch(fourier):
    side = 2 * fourier.reach + 1
    patch = np.random.default_rng(0).random((side, side))
    taper = np.sin(np.pi * np.arange(1, side + 1) / (side + 1)) ** 2
    window = np.outer(taper, taper) / taper.sum() ** 2
    spectrum = np.fft.fft2((patch - (patch * window).sum()) * window)
    expected = [abs(spectrum[down, across]) for across, down in fourier.bins()]
    np.testing.assert_allclose(abs(at_centre(fourier, lambda x, y: patch)), expected)


def test_fourier_holds_each_frequency_of_its_window_once():
    bins = Fourier(frequencies=64).bins()
    assert len(bins) == 12
    assert len({*bins, *((-across, -down) for across, down in bins), (0, 0)}) == 25
