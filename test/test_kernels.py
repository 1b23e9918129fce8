"""Each kernel against plain NumPy or OpenCV, or against its mathematics."""

import cv2
import numpy as np
import pytest
from scipy.signal import correlate2d
from sklearn.linear_model import LogisticRegression

from gabor_ica_detector.geometry.boxes import bounds
from gabor_ica_detector.geometry.ellipses import ellipse_distances, ellipse_of
from gabor_ica_detector.geometry.nms import ellipse_nms
from gabor_ica_detector.geometry.transforms import placed_bounds, transform_points
from gabor_ica_detector.kernels.affine import Layer, pack
from gabor_ica_detector.kernels.pyramid import build_pyramid, cut
from gabor_ica_detector.kernels.threads import Workers
from gabor_ica_detector.learning.activations import softmax
from gabor_ica_detector.learning.calibration import fit_logistic
from gabor_ica_detector.learning.merit import choose_points, merit
from gabor_ica_detector.learning.perceptron import Perceptron
from gabor_ica_detector.learning.shampoo import Shampoo
from gabor_ica_detector.methods.cascade import features, proposal_kernels
from gabor_ica_detector.methods.cascade.crops import GEOMETRY, Crops
from gabor_ica_detector.methods.cascade.training import trainers
from gabor_ica_detector.methods.cascade.training.samples import UNDECIDED
from gabor_ica_detector.methods.cascade.verify import retrieval
from gabor_ica_detector.plugins import FilterBank
from gabor_ica_detector.plugins.fitted import ReadyTransform
from gabor_ica_detector.transforms.gabor import Gabor


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def picture(random):
    return cv2.GaussianBlur(random.integers(0, 256, (64, 80, 3), np.uint8), (0, 0), 1)


@pytest.mark.parametrize(("rows", "outputs"), [(0, 3), (1, 1), (5, 16), (70, 37)])
def test_the_affine_kernel_is_a_gathered_matrix_product(random, rows, outputs):
    source = random.standard_normal(500, np.float32)
    starts, offsets = random.integers(0, 300, rows), random.integers(0, 200, 23)
    weights, bias = random.standard_normal((23, outputs)), random.standard_normal(outputs)
    expected = np.maximum(source[starts[:, None] + offsets] @ weights + bias, 0)
    result = Layer(pack(weights, bias), 0.0).at(source, starts, offsets)
    np.testing.assert_allclose(result[:, :outputs], expected, atol=1e-4)


def test_a_cut_is_opencvs_warp_with_the_rim_repeated(picture):
    warp = np.array([[0.8, -0.6, 30.0], [0.6, 0.8, -5.0]])
    patch = np.empty((3, 40, 48), np.float32)
    cut(*build_pyramid(picture), warp, 0, 0, patch)
    warp[:, 2] += warp[:, :2].sum(axis=1) / 2 - 0.5
    options = {"flags": cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, "borderMode": cv2.BORDER_REPLICATE}
    expected = cv2.warpAffine(picture.astype(np.float32), warp, (48, 40), **options)
    np.testing.assert_allclose(patch.transpose(1, 2, 0), expected, atol=1.5)


def test_a_coarse_cut_averages_its_pixels(picture):
    patch = np.empty((3, 16, 16), np.float32)
    cut(*build_pyramid(picture), np.array([[4.0, 0, 0], [0, 4.0, 0]]), 0, 0, patch)
    expected = picture[:, :64].reshape(16, 4, 16, 4, 3).mean(axis=(1, 3))
    np.testing.assert_allclose(patch.transpose(1, 2, 0), expected, atol=1.01)


class Lopsided:
    """Filters with no symmetry, more of them than the kernel sums at once."""

    def bank(self, state):
        real, imaginary = np.random.default_rng(0).standard_normal((2, 7, 5, 5))
        return FilterBank(real + 1j * imaginary)


@pytest.mark.parametrize("plugin", [*(Gabor(sigma=s) for s in (0.6, 1.1, 1.5, 2, 2.6)), Lopsided()])
def test_cells_hold_the_pooled_magnitudes_over_the_contrast_round_them(picture, plugin):
    transform, picture = ReadyTransform("tested", plugin, {}), picture.transpose(1, 0, 2)
    compute, warps = features.Cells(transform), np.eye(3)[None, :2].copy()
    (result,) = compute(build_pyramid(picture), warps, 20, 16, 0)
    filters = transform.bank.filters / abs(transform.bank.filters).sum(axis=(1, 2)).mean()
    grey = np.pad(picture.mean(axis=2) / 255, filters.shape[1] // 2, mode="edge")
    full = np.dstack([abs(correlate2d(grey, f, "valid")) for f in filters])
    pooled = (
        sum(full[y::4, x::4] for x, y in zip(features.TAPS_X, features.TAPS_Y, strict=True)) / 4
    )
    weights = np.array([[0, 1, 0], [1, 4, 1], [0, 1, 0]]) / 8
    contrast = correlate2d(pooled.mean(axis=2), weights, "same", "symm")
    contrast += features.FLAT * 0.4 * (result[..., 0] * features.QUANTUM + 0.5)
    steps = (pooled / contrast[..., None] / features.QUANTUM).clip(max=127)
    np.testing.assert_allclose(result[..., 8 : compute.channels], steps, atol=0.6)  # rounding


def test_cells_name_a_colour_and_hardly_mind_the_light():
    compute = features.Cells(ReadyTransform("gabor", Gabor(), {}))
    bright, dim = (
        compute(
            build_pyramid(np.full((8, 8, 3), colour, np.uint8)), np.eye(3)[None, :2].copy(), 1, 1, 0
        ).ravel()
        * features.QUANTUM
        for colour in ((40, 40, 220), (20, 20, 110))
    )
    assert bright[0] > dim[0] and bright[1] > 1 and bright[2] == 0
    np.testing.assert_allclose(bright[1:], dim[1:], atol=0.06)


def test_polar_correlation_is_the_product_at_every_turn(random):
    waves = np.fft.rfft(random.standard_normal((12, retrieval.SECTORS, retrieval.ROW)), axis=1)
    views, (query,) = np.split(
        np.fft.irfft(waves[:, : retrieval.HARMONICS], retrieval.SECTORS, axis=1), [11]
    )
    result = retrieval.correlate(
        query.astype(np.float32).ravel(), retrieval.spectra(views.reshape(11, -1))
    )
    expected = [
        (np.roll(query, -turn, axis=0) * views).sum(axis=(1, 2))
        for turn in range(retrieval.SECTORS)
    ]
    np.testing.assert_allclose(result[:, :11], expected, atol=0.01)


def test_an_ellipse_is_its_own_fit():
    turns = np.linspace(0, 2 * np.pi, 400, endpoint=False)
    points = (30 * np.cos(turns) + 15j * np.sin(turns)) * np.exp(0.4j) + 100 + 50j
    aspect = np.log(2) * np.exp(0.8j)
    expected = 100, 50, np.log(30), aspect.real, aspect.imag
    assert ellipse_of(np.c_[points.real, points.imag]) == pytest.approx(expected, abs=0.025)


def test_nms_keeps_crossing_parts_and_other_groups():
    lying, standing, shifted = (0, 0, 3, 1.5, 0), (0, 0, 3, -1.5, 0), (2, 0, 3, 1.5, 0)
    ellipses = np.array([lying, shifted, standing, shifted], float)
    assert (
        ellipse_distances(ellipses, ellipses)[0, 1]
        < 0.14
        < ellipse_distances(ellipses, ellipses)[0, 2]
    )
    assert ellipse_nms(ellipses, np.array([0, 0, 0, 1]), 0.14, 9).tolist() == [0, 2, 3]


def test_a_crops_geometry_comes_back_at_any_rotation_and_flip(random):
    ellipses = random.normal((100, 100, 3, 0, 0), (30, 30, 0.3, 0.5, 0.5), (20, 5))
    truths = ellipses + random.normal(0, (1, 1, 0.1, 0.1, 0.1), (20, 5))
    turns = np.linspace(0, 2 * np.pi, 200)
    circles = truths[:, None, :2] + 18 * np.c_[np.cos(turns), np.sin(turns)]
    crops = Crops(ellipses, random.uniform(-3, 3, 20), random.choice([-1, 1], 20))
    geometry = crops.encode(truths, circles)
    ellipses, boxes = crops.decode(geometry.astype(np.float32))
    np.testing.assert_allclose(ellipses, truths, atol=1e-5)
    np.testing.assert_allclose(boxes, bounds(circles), atol=1.2)


def test_backward_gives_the_gradient_of_forward(random):
    network, rows = Perceptron.random([4, 6, 5, 2], random), random.standard_normal((7, 4))

    def exactly(parameters):
        hidden = rows
        for weights, bias in zip(parameters[:-2:2], parameters[1:-2:2], strict=True):
            hidden = np.maximum(hidden @ weights + bias, 0)
        return hidden @ parameters[-2] + parameters[-1]

    activity = network.forward(rows)
    np.testing.assert_allclose(activity[-1], exactly(network.parameters), atol=1e-5)
    for index, slope in enumerate(network.backward(activity, np.ones((7, 2)))[0]):
        change, moved = 1e-7 * random.standard_normal(slope.shape), list(network.parameters)
        moved[index] = moved[index] + change
        gain = exactly(moved).sum() - exactly(network.parameters).sum()
        assert gain == pytest.approx((slope * change).sum(), rel=1e-3)


def test_a_crops_errors_are_the_gradient_of_its_loss(random):
    outputs = random.standard_normal((4, GEOMETRY + 3), np.float32)
    targets, labels = np.zeros((4, GEOMETRY), np.float32), np.array([1, UNDECIDED, -1, -1])
    unmarked = np.array([[True, False]] * 3 + [[False, False]])
    errors = trainers.crop_gradients(outputs.copy(), np.arange(4), labels, targets, unmarked)
    outputs[2, GEOMETRY] = -np.inf  # background that may be label 0 says nothing against it
    expected = softmax(outputs[:, GEOMETRY:]) - np.eye(3)[[1, 0, 2, 2]]
    np.testing.assert_allclose(errors[:, GEOMETRY:], expected * [[1], [0], [1], [1]], atol=1e-6)
    np.testing.assert_allclose(errors[:2, :5], outputs[:2, :5].clip(-0.3, 0.3))
    assert not errors[2:, :GEOMETRY].any()


def test_shampoo_learns_what_no_line_can(random):
    rows = random.standard_normal((512, 2), np.float32)
    wanted = abs(rows[:, :1] - rows[:, 1:])
    network = Perceptron.random([2, 16, 1], random)

    def slopes(chosen):
        activity = network.forward(rows[chosen])
        return network.backward(activity, activity[-1] - wanted[chosen])[0]

    descent = Shampoo(network.parameters, 300, 0.02, 0.0)
    for _ in range(300):
        descent.step(slopes(random.integers(0, 512, 64)))
    assert abs(network.forward(rows)[-1] - wanted).mean() < 0.05


def test_the_logistic_fit_is_scikit_learns_when_the_prior_is_zero(random):
    features = random.standard_normal((300, 3))
    truth = features @ (2, -1, 0) + random.logistic(0.5, 1, 300) > 0
    theirs = LogisticRegression(tol=1e-9).fit(features, truth)
    ours = fit_logistic(features, truth, stiffness=np.array([1, 1, 1, 1e-9]))
    np.testing.assert_allclose(ours, np.r_[theirs.coef_[0], theirs.intercept_], atol=1e-3)


def test_merit_is_the_mean_of_the_nearest_tenth():
    assert merit(np.arange(30.0)[::-1]) == 1
    assert merit(np.array([4.0, 7.0])) == 4


def test_sample_points_go_where_labels_differ_and_not_where_noise_is_loud(random):
    labels = np.repeat([-1, 0, 1], 40)
    samples = random.standard_normal((120, 9, 2)).astype(np.float32)
    samples[:, 2] *= 10
    samples[labels == 0, 5] += 4
    samples[labels == 1, 7] += 4
    assert sorted(choose_points(samples, labels, 2)) == [5, 7]


def test_workers_keep_the_order_and_pass_errors_on():
    assert Workers(3).map(lambda number: number**2, range(50)) == [n**2 for n in range(50)]
    with pytest.raises(ZeroDivisionError):
        Workers(3).map(lambda number: 1 / (number - 20), range(50))


@pytest.mark.parametrize("passing", [1, 40, 500])
def test_the_gate_passes_its_best_windows(random, passing):
    votes, windows = 3 * random.standard_normal((180, 1), np.float32), 16 * np.arange(180)
    chosen = np.isin(windows, proposal_kernels.best_windows(votes, windows, passing))
    assert chosen.sum() == min(passing, len(windows))
    assert votes[chosen].min() > votes[~chosen].max(initial=-99) - 2 * proposal_kernels.BIN_WIDTH


def test_placed_bounds_are_those_of_the_mapped_corners(random):
    polygons, poses = random.standard_normal((3, 7, 2)), random.standard_normal((5, 2, 3))
    chosen = random.integers(0, 3, 5)
    expected = bounds(transform_points(polygons[chosen], poses))
    np.testing.assert_allclose(placed_bounds(polygons, chosen, poses), expected)
