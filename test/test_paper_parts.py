"""The parts of the published methods, against plain NumPy and exhaustive search."""

import itertools
import math

import cv2
import numpy as np
import pytest
from scipy.signal import correlate2d
from scipy.spatial.distance import cdist

from gabor_ica_detector.compressors.ica import Ica
from gabor_ica_detector.kernels.pyramid import build_pyramid
from gabor_ica_detector.kernels.threads import Workers
from gabor_ica_detector.learning.neighbours import NeighbourTable, clustered
from gabor_ica_detector.methods.adaptive_sampling import optimiser
from gabor_ica_detector.methods.adaptive_sampling.options import SamplingOptions
from gabor_ica_detector.methods.adaptive_sampling.sections import Signatures, sections_of
from gabor_ica_detector.methods.adaptive_sampling.star import StarReader, sample, standardised, star
from gabor_ica_detector.methods.adaptive_sampling.verification import (
    Catalogue,
    PatternMatcher,
    patterns_of,
)
from gabor_ica_detector.methods.coder import Coder
from gabor_ica_detector.methods.levels import Levels
from gabor_ica_detector.methods.transform_runner import TransformRunner
from gabor_ica_detector.methods.two_step.areas import merge, select, windows_within
from gabor_ica_detector.methods.two_step.back_projection import BackProjection, palette_of
from gabor_ica_detector.methods.two_step.colours import BINS, ColourScan, histogram
from gabor_ica_detector.methods.two_step.laterals import CONTEXT, Laterals
from gabor_ica_detector.methods.two_step.silhouettes import (
    FAINT,
    GRID,
    Silhouettes,
    fit_silhouettes,
)
from gabor_ica_detector.model.errors import SettingError
from gabor_ica_detector.model.view import View
from gabor_ica_detector.plugins import FilterBank
from gabor_ica_detector.plugins.fitted import ReadyCompressor, ReadyTransform
from gabor_ica_detector.transforms.gabor import Gabor

FRAME = np.random.default_rng(0).integers(0, 256, (60, 71, 3), np.uint8)
GREY = FRAME.mean(axis=2) / 255
LABELS = np.array([0, 0, 1, 2, 3, 4])


def levels_of(plugin):
    runner = TransformRunner(ReadyTransform("tested", plugin, {}))
    return Levels(runner, build_pyramid(FRAME), np.array([1.0, 2.0]), 0, Workers(2))


@pytest.mark.parametrize("combine", ["magnitude", "signed", "rectified"])
def test_responses_are_correlations_with_the_bank(combine):
    real, imaginary = np.random.default_rng(1).standard_normal((2, 11, 5, 5))
    filters = real + 1j * imaginary if combine == "magnitude" else real
    plugin = type("Plugin", (), {"bank": lambda *_: FilterBank(filters, combine)})()
    sums = np.dstack([correlate2d(np.pad(GREY, 2, "edge"), one, "valid") for one in filters])
    expected = {"magnitude": abs(sums), "signed": sums.real, "rectified": sums.real.clip(0)}
    gain = abs(filters).sum(axis=(1, 2)).mean()
    np.testing.assert_allclose(levels_of(plugin).level(0), expected[combine] / gain, atol=1e-5)


def test_the_nearest_neighbour_is_that_of_scipy():
    rng = np.random.default_rng(2)
    vectors, rows = (rng.standard_normal((count, 7), np.float32) for count in (37, 70))
    table, barred = NeighbourTable(vectors), rng.random(37) < 0.5
    expected = cdist(rows, vectors, "sqeuclidean")
    np.testing.assert_allclose(table.squares(rows), expected, rtol=1e-4)
    np.testing.assert_allclose(table.nearest(rows), [expected.argmin(1), expected.min(1)], 1e-4)
    assert (table.nearest(rows, barred)[0] == np.where(barred, np.inf, expected).argmin(1)).all()


def test_clustering_ends_at_the_means():
    points = np.float32([[0], [1], [2], [10], [12]])
    assert sorted(clustered(points, 2, np.random.default_rng(0)).ravel()) == [1, 11]


def test_the_star_has_the_papers_points():
    assert [len(star(rings)) for rings in (2, 4)] == [17, 33]
    squares = [itertools.product((-ring, 0, ring), repeat=2) for ring in (1, 2)]
    assert set(map(tuple, star(2))) == set(itertools.chain(*squares))


def test_a_section_compares_each_pixel_at_its_own_spacing_inside_a_margin():
    levels = levels_of(Gabor())
    responses, spacings = levels.level(0), np.array([3, 5, 3])
    codes = np.random.default_rng(3).random((3, 102), np.float32) / 10
    for section in sections_of(Signatures(spacings, codes)):
        _, entries, squares = section.scan(StarReader(levels, 2, False, None), 0, 1)
        side = 4 * section.spacing + 1
        assert squares.shape == (61 - side, 72 - side)
        seen = sample(responses[7 : 7 + side, 9 : 9 + side], 2, np.array([section.spacing]))
        expected = np.where(spacings == section.spacing, ((seen - codes) ** 2).sum(axis=1), np.inf)
        assert (entries[7, 9], squares[7, 9]) == pytest.approx(
            (expected.argmin(), min(expected)), 1e-4
        )


def test_a_standardised_star_ignores_contrast_unless_it_is_faint():
    vectors = np.random.default_rng(4).random((5, 102))
    plain = standardised(vectors)
    np.testing.assert_allclose(plain @ plain.T, np.corrcoef(vectors), atol=1e-3)
    np.testing.assert_allclose(standardised(3 * vectors + 1), plain, atol=1e-4)
    assert np.linalg.norm(standardised(vectors * 1e-4), axis=1).max() < 0.05


def matcher_of(levels, points, responses):
    catalogue = Catalogue(None, None, None, points, *patterns_of(responses))
    return PatternMatcher(levels, catalogue), catalogue


@pytest.mark.parametrize("smooth", [False, True])
def test_verification_is_the_correlation_of_patterns(smooth):
    levels = levels_of(Gabor())
    points = np.random.default_rng(4).integers(-9, 10, (1, 48, 2)).astype(np.int16)
    x, y = points[0].T
    here, there = levels.level(0)[None, 20 + y, 30 + x], levels.level(1)[None, x.clip(0), 12 - y]
    matcher, catalogue = matcher_of(levels, points, here)
    poses = np.array([[30, 20, 0, 0], [12, 0, 0, np.pi / 2]])
    found = matcher.correlations(np.arange(2), poses, np.zeros(2, int), smooth)
    expected = (catalogue.patterns * patterns_of(there)[0]).sum()
    np.testing.assert_allclose(found[0], [1, expected], atol=1e-3)
    assert found[1, 0] == pytest.approx(catalogue.strengths[0], 1e-4)


def test_alignment_finds_the_pose():
    levels = levels_of(Gabor(sigma=2.6))
    points = np.random.default_rng(4).integers(-15, 16, (1, 96, 2)).astype(np.int16)
    x, y = points[0].T
    matcher, _ = matcher_of(levels, points, levels.level(0)[None, 30 + y, 35 + x])
    zero = np.zeros(1, int)
    (pose,) = matcher.align(zero, np.array([[36.2, 29.0, 0.05, -0.08]]), zero)
    assert (abs(pose - (35, 30, 0, 0)) < (0.2, 0.2, 0.015, 0.02)).all()


def plain_merit(vectors, state, entry, same):
    """Equation 6 for one entry, with p = 40%."""
    distances = sorted(
        np.linalg.norm(
            vectors[entry, state[entry]] - vectors[other, state[entry if same else other]]
        )
        for other in np.flatnonzero(LABELS[entry] != LABELS)
    )
    return np.mean(distances[: math.ceil(0.4 * len(distances))])


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("same", [True, False])
def test_the_optimiser_against_exhaustive_search(seed, same):
    rng, counts = np.random.default_rng(seed), np.array([3, 3, 2, 3, 1, 3])
    vectors = rng.random((6, 3, 8))
    totals = {
        state: sum(plain_merit(vectors, state, entry, same) for entry in range(6))
        for state in itertools.product(*map(range, counts))
    }
    choice = optimiser.SpacingOptimiser(vectors, LABELS, counts, 0.4, same).run(rng)
    assert choice.merit == pytest.approx(totals[tuple(choice.spacings)])
    # Entries that are scored at equal spacings do not interact, so the result is the optimum.
    assert choice.merit >= (1 - 1e-9 if same else 0.93) * max(totals.values())
    assert choice.sweeps <= (2 if same else 6)


def test_entries_beyond_the_most_others_get_their_best_spacing_too(monkeypatch):
    monkeypatch.setattr(optimiser, "MOST_OTHERS", 10)
    rng, best = np.random.default_rng(0), np.arange(40) % 4
    vectors = rng.random((40, 4, 8)) * (1 + 50 * np.eye(4)[best, :, None])
    choice = optimiser.SpacingOptimiser(vectors, np.arange(40), np.full(40, 4), same=True).run(rng)
    assert (choice.spacings == best).all()


@pytest.mark.parametrize(
    "options", [{"angles": ()}, {"min_spacing": 5, "max_spacing": 4}, {"min_spacing": 8}]
)
def test_impossible_stars_are_refused(options):
    with pytest.raises(SettingError):
        SamplingOptions(**options)


@pytest.mark.parametrize("linear", [True, False])
def test_a_windows_code_is_its_compressed_histogram(linear):
    samples = np.array([histogram(FRAME[row : row + 3]) for row in range(50)])
    fitted = ReadyCompressor("ica", Ica(), {}).fit(samples, 10, 0)
    custom = type("Plugin", (), {"apply": lambda _, state, rows: fitted.apply(rows)})()
    coder = Coder(fitted if linear else ReadyCompressor("own", custom, {}), fitted.state, BINS)
    scan = ColourScan(coder, 3.0)
    for cell, codes in scan(build_pyramid(FRAME), 8, 2):
        window = FRAME[2 * cell : 4 * cell, 3 * cell : 5 * cell]
        counts = np.concatenate(
            [cv2.calcHist([window], [c], None, [256], [0, 256]) for c in range(3)]
        )
        expected = scan.compress(counts.reshape(1, -1) / (2 * cell) ** 2)
        np.testing.assert_allclose(codes[2, 3], expected[0], atol=2e-3)


def test_selection_and_merging():
    distances = np.float32([[1, 2, 9, 9, 9], [9, 9, 3, 9, 9], [9, 9, 9, 9, 4]])
    nearest = select(distances, 4, False)
    assert nearest.tolist() == [[0, 0], [1, 0], [2, 1], [4, 2]]
    assert select(distances, 3, True).tolist() == [[0, 0], [2, 1], [4, 2]]
    assert merge(nearest).tolist() == [[0, 0, 4, 3], [4, 2, 6, 4]]
    within = windows_within(np.array([[1, 0, 11, 5]]), np.array([10.0]), 0.5)
    assert within.tolist() == [[5, 0, 10], [10, 0, 10]]


@pytest.mark.parametrize("transform", [None, ReadyTransform("gabor", Gabor(), {})])
def test_lateral_histograms_are_row_and_column_means(transform):
    levels = Levels(
        TransformRunner(transform), build_pyramid(FRAME), np.array([0.5, 1]), 4, Workers(2)
    )
    weights = np.random.default_rng(5).random(levels.responses.shape[:2], np.float32)
    region = np.s_[levels.tops[1] + 8 : levels.tops[1] + 56, 15:63]
    responses, weight = levels.responses[region], weights[region][..., None]
    for given, context, window in (
        (None, 1, responses),
        (weights, CONTEXT, np.dstack([responses * weight, weight])),
    ):
        laterals, where = Laterals(levels, given, 16), np.array([35, 28, 48 / context])
        cells = window.reshape(16, 3, 16, 3, -1).mean(axis=(1, 3))
        expected = np.r_[cells.mean(axis=1), cells.mean(axis=0)].ravel()
        np.testing.assert_allclose(laterals.vectors(where)[0], expected, atol=1e-5)
    np.testing.assert_allclose(laterals.grids(where, 16)[0], cells[..., -1].ravel(), atol=1e-5)


def test_back_projection_keeps_an_objects_colours_unless_they_fill_the_frame():
    red = np.full((8, 8, 3), (40, 40, 200), np.uint8)
    palettes = palette_of([View("red", "red", red, red[..., 0], (0, 0, 8, 8))])[None]

    def weights(frame):
        pyramid = build_pyramid(frame)
        levels = Levels(TransformRunner(None), pyramid, np.ones(1), 0, Workers(1))
        return BackProjection(palettes, pyramid, levels).weights(0)

    frame = np.full((80, 80, 3), (40, 200, 40), np.uint8)
    frame[:8, :8] = red
    assert weights(frame)[:8, :8].min() > 0.8 and weights(frame)[8:].max() == 0
    assert weights(np.tile(red, (10, 10, 1))).max() < 0.2


def test_a_whole_silhouette_beats_a_fragment_of_it():
    y, x = np.mgrid[:GRID, :GRID] - (GRID - 1) / 2
    disc, bar, zoomed = (
        np.float32(one).ravel()
        for one in (np.hypot(x, y) < 7, (abs(x) < 7) & (abs(y) < 2), np.hypot(x - 6, y) < 13)
    )
    boxes = np.arange(8).reshape(2, 4)
    silhouettes = Silhouettes(
        fit_silhouettes(np.stack([disc, bar]), boxes, np.random.default_rng(0))
    )
    evidence, found = silhouettes.evidence(np.stack([disc, bar / 2, zoomed]), np.ones(3))
    evidence = 1.02 - np.exp(evidence)
    assert evidence[0, 0] == pytest.approx(disc.std() / np.hypot(disc.std(), FAINT), 1e-4)
    assert evidence[1, 0] > 0.9 and evidence[2, 0] < 0.6
    assert (found[:2] == boxes).all()
