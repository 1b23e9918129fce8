"""The kernels of verification, each against plain NumPy or a known answer."""

import math

import cv2
import numpy as np
import pytest
from shapes import cut_out, draw_shapes

from gabor_ica_detector.geometry.boxes import bounds
from gabor_ica_detector.geometry.transforms import similarity, transform_points
from gabor_ica_detector.kernels.pyramid import build_pyramid
from gabor_ica_detector.kernels.threads import SERIAL
from gabor_ica_detector.methods.cascade.verify import evidence, icp, nms
from gabor_ica_detector.methods.cascade.verify.hypotheses import pose_hypotheses
from gabor_ica_detector.methods.cascade.verify.masks import place_masks
from gabor_ica_detector.methods.cascade.verify.padded_view import PaddedView
from gabor_ica_detector.methods.cascade.verify.retrieval import SECTORS
from gabor_ica_detector.methods.cascade.verify.templates import template_of
from gabor_ica_detector.teaching.views import collect_views

TURNS = np.arange(icp.EDGES) * 2 * np.pi / icp.EDGES


def ring_edges(polarity=0.0):
    """The edge points of a unit circle, with outward normals."""
    edges = np.ones((7, icp.EDGES), np.float32)
    edges[:4] = np.cos(TURNS), np.sin(TURNS), np.cos(TURNS), np.sin(TURNS)
    edges[icp.POLARITY] = polarity
    return edges


def disc(radius):
    """A light disc on a dark frame, centred at (80, 80), with an edge one pixel wide."""
    distance = np.hypot(*(np.indices((160, 160)) + 0.5 - 80))
    return build_pyramid((40 + 160 * (radius + 0.5 - distance).clip(0, 1)).astype(np.uint8))


def correspondences(pyramid, edges, pose):
    found = np.empty((icp.CORRESPONDENCE_ROWS, icp.EDGES), np.float32)
    icp.find_correspondences(*pyramid, edges, icp.EDGES, pose, 1.6, 3, found)
    return found


def template(name):
    (view,), _ = collect_views([cut_out(name, name, draw_shapes()[name])], set(), SERIAL)
    padded = PaddedView.of(view)
    return template_of(view, padded), padded


@pytest.mark.parametrize("gap", [-3.0, 0.0, 0.7, 2.5])
def test_correspondences_measure_the_way_to_an_edge(gap):
    found = correspondences(disc(40 + gap), ring_edges(), similarity(40, 0.3, 80, 80)[:2])
    np.testing.assert_allclose(found[icp.X], 80 + 40 * np.cos(TURNS + 0.3), atol=1e-3)
    np.testing.assert_allclose(found[icp.NORMAL_Y], np.sin(TURNS + 0.3), atol=1e-4)
    np.testing.assert_allclose(found[icp.OFFSET], gap, atol=1.6 / 4)  # a parabola on a sharp edge
    assert found[icp.AGREEMENT].min() > 0.9


def test_no_edge_the_wrong_polarity_and_the_frames_outside_give_no_agreement():
    pose = similarity(40, 0, 80, 80)[:2]
    assert correspondences(disc(60), ring_edges(), pose)[icp.AGREEMENT].max() < 0.01
    assert correspondences(disc(40), ring_edges(-1), pose)[icp.AGREEMENT].min() > 0.9
    assert correspondences(disc(40), ring_edges(1), pose)[icp.AGREEMENT].max() < 0.01
    half_out = correspondences(disc(40), ring_edges(), similarity(40, 0, 0, 80)[:2])
    assert (half_out[icp.INSIDE] == (40 * np.cos(TURNS) > 1)).all()


def test_icp_steps_reach_a_known_pose_in_spite_of_outliers():
    random = np.random.default_rng(0)
    edges, normals = ring_edges(), random.uniform(0, 7, icp.EDGES)
    edges[icp.NORMAL_X], edges[icp.NORMAL_Y] = np.cos(normals), np.sin(normals)
    truth, pose = similarity(41, 0.04, 81.5, 79)[:2], similarity(40, 0, 80, 80)[:2]
    points, space = (
        edges[None, :2].transpose(0, 2, 1),
        np.empty((icp.SPACE_ROWS, icp.EDGES), np.float32),
    )
    for _ in range(4):
        here, there = (transform_points(points, at[None])[0].T for at in (pose, truth))
        found = np.ones((icp.CORRESPONDENCE_ROWS, icp.EDGES), np.float32)
        found[:2], found[2:4] = here, edges[2:4]
        found[icp.OFFSET] = ((there - here) * edges[2:4]).sum(axis=0)
        found[icp.OFFSET, ::8] = 9
        fit = icp.icp_step(edges, found, icp.EDGES, pose, 1.0, space)
    np.testing.assert_allclose(pose, truth, atol=0.05)
    assert fit == pytest.approx(7 / 8, abs=0.01)


def test_edge_measures_are_weighted_means_of_the_correspondences():
    random = np.random.default_rng(1)
    edges, found = ring_edges(), random.random((icp.CORRESPONDENCE_ROWS, icp.EDGES), np.float32)
    edges[icp.WEIGHT], edges[icp.OUTLINE] = random.random(icp.EDGES), np.arange(icp.EDGES) % 3 > 0
    found[icp.INSIDE] = 1
    out, pose = np.zeros(evidence.MEASURES), np.array([[44.0, 0, 0], [0, 36, 0]])
    evidence.compare_edges(edges, found, pose, 0.5, out)
    fits = found[icp.AGREEMENT] / (1 + (found[icp.OFFSET] / 0.5) ** 2)
    weights = edges[icp.WEIGHT]
    assert out[evidence.FIT] == pytest.approx(np.average(fits, weights=weights), abs=1e-5)
    chance = np.average(found[icp.CHANCE], weights=weights)
    assert out[evidence.CHANCE] == pytest.approx(chance, abs=1e-5)
    assert out[evidence.STRETCH] == pytest.approx(0.1)


def test_the_best_half_of_the_edges_ignores_an_occluder():
    found, out = (
        np.ones((icp.CORRESPONDENCE_ROWS, icp.EDGES), np.float32),
        np.zeros(evidence.MEASURES),
    )
    found[icp.OFFSET], found[icp.AGREEMENT, 3:21] = 0, 0
    evidence.compare_edges(ring_edges(), found, np.eye(3)[:2], 1.0, out)
    assert out[[evidence.FIT, evidence.HALF]] == pytest.approx([1 - 18 / 96, 1], abs=1e-4)


def test_colour_measures_tell_the_light_from_another_colour():
    own, padded = template("board")
    _, width, height = padded.pyramid.octaves[0]
    picture = padded.pyramid.pixels[: 3 * width * height].reshape(height, width, 3)

    def measures(pixels):
        out = np.zeros(evidence.MEASURES)
        space = np.empty((evidence.COLOUR_ROWS, evidence.COLOUR_POINTS), np.float32)
        pyramid = build_pyramid(pixels)
        evidence.compare_colours(
            *pyramid, own.colour_points, padded.detail, padded.pose[:2], False, space, out
        )
        return out

    same, dim = measures(picture), measures(cv2.convertScaleAbs(picture, alpha=0.5))
    agreeing = [evidence.HUE, evidence.SHADE, evidence.PATTERN, evidence.IN_FRAME]
    assert same[agreeing].min() > 0.85 and same[evidence.EXPOSURE] < 0.02
    assert dim[agreeing].min() > 0.85
    assert dim[evidence.EXPOSURE] == pytest.approx(math.log(2) / 2, abs=0.04)
    assert measures(np.roll(picture, 1, axis=2))[evidence.HUE] < 0.3
    assert measures(255 - picture)[evidence.PATTERN] < -0.7
    assert measures(picture[:, : width // 2])[evidence.IN_FRAME] == pytest.approx(0.5, abs=0.05)


def test_hypotheses_are_the_peaks_of_similarity_within_the_allowed_turn():
    turns, ellipse = (
        np.arange(SECTORS) * 2 * np.pi / SECTORS,
        np.array([70, 50, math.log(30), 0, 0]),
    )
    peaks = [(1.0, 2.0), (3.0, -1.0), (2.0, 2.8)]
    similarities = np.stack([height * np.cos(turns - at) for height, at in peaks], axis=1)

    def best(excluded=-1, max_angle=math.pi):
        scratch = similarities.astype(np.float32)
        views, _, poses = pose_hypotheses(
            scratch, np.zeros((3, 4)), ellipse, excluded, max_angle, 3
        )
        return views.tolist(), poses

    views, poses = best()
    assert views == [1, 2, 0]
    for view, pose in zip(views, poses, strict=True):
        np.testing.assert_allclose(pose, similarity(30, peaks[view][1], 70, 50)[:2], atol=1)
    assert best(excluded=1)[0] == [2, 0]
    _, poses = best(max_angle=1.2)
    assert abs(math.atan2(poses[0, 1, 0], poses[0, 0, 0]) + 1) < 0.05


def test_soft_mask_nms_drops_duplicates_and_spares_crossing_and_distant_parts():
    rod, _ = template("rod")

    def suppressed(angle, x, label):
        poses = np.array([similarity(60, 0, 100, 100)[:2], similarity(60, angle, x, 100)[:2]])
        boxes = bounds(transform_points(np.array([rod.hull] * 2), poses))
        logits, labels, templates = np.array([3.0, 2.0]), np.array([0, label]), np.zeros(2, int)
        rows = labels, templates, poses, boxes, place_masks(rod.mask_map[None], templates, poses)
        stacked = rod.colour_points[None], rod.depths[None]
        out = nms.soft_mask_nms(logits, np.zeros(2, bool), *rows, *stacked)
        assert out[0] == 3
        return out[1]

    assert suppressed(0, 102, 0) == -np.inf
    assert suppressed(0, 102, 1) < -1
    assert suppressed(math.pi / 2, 100, 0) == 2
    assert suppressed(0, 300, 0) == 2
