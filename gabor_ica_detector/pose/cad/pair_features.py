"""Pose hypotheses from depth, by point pair feature voting (Drost et al., 2010).

The table is learned from rendered depth pictures, sampled just as a frame is. So it holds only
pairs that are seen together, with the spread that sampling gives them. A pair may end on an
occluding edge (Choi et al., 2012), which is all that places a flat face.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from gabor_ica_detector.kernels.compilation import kernel, leaf
from gabor_ica_detector.model.mesh import Mesh
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.pose.cad.depth_map import IS_EDGE, NORMAL, depth_map, oriented_samples
from gabor_ica_detector.pose.cad.vectors import Vector, cross, dot, minus, unit
from gabor_ica_detector.pose.cad.viewpoints import Viewpoints
from gabor_ica_detector.teaching.rendering import looking_from, render_from

SAMPLES_A_VIEW = 55  # sets the spacing of the samples
REACH = 9  # spacings between the points of a pair, at most
TURNS = 32  # bins of the turn about a reference point's normal
DIRECTIONS = 125 + 25  # codes of a surface's normal, and of an edge's direction
KEYS = REACH * 2 * REACH * DIRECTIONS
MOST_REFERENCES = 2**16 // TURNS
CELLS_A_SPACING = 3.0  # in the renderings
RAREST = 0.08  # the share of a reference point's sightings in which a pair must occur
LARGEST_BUCKET = 600  # a feature that more pairs have says little, and costs most
PEAKS = 3  # hypotheses from each reference point of a frame; the last rests on a plane
STRANGE = 0.25  # a sample whose colour fits less than this share of the reference's has no vote
SAME_HEIGHT, SAME_SLOPE = 0.8, 0.35  # spacings and radians between a resting part and the frame


class PairTable(NamedTuple):
    """For each quantised feature, the reference points and turns that have it."""

    spacing: Array
    """(1,) metres between samples: a power of the root of 2, so that parts share samples."""
    frames: Array
    """(references, 4, 4): each reference point's frame in the mesh's, with z along its normal."""
    colours: Array
    """(references, 3) BGR."""
    starts: Array
    """(KEYS + 1,) int32 rows of `entries`."""
    entries: Array
    """uint16: a reference point times TURNS, plus a turn."""


class Voters(NamedTuple):
    """A frame's samples, and what is known of them before they vote."""

    samples: Array
    """As `oriented_samples` gives them, sorted by y."""
    likeness: Array
    """(samples,) from 0 to 1: how well each one's colour could be the part's."""
    chosen: Array
    """The rows that are reference points."""
    priors: Array
    """(chosen, references): the weight of each match."""
    planes: Array
    """(chosen, 4): the upward normal of a plane under each, and its height there; or zeros."""


def stances_of(table: PairTable, rests: Array) -> Array:
    """(4, references * rests), by height: each point's height in each stable pose, the angle
    between its normal and the vertical, the vertical's bearing in TURNS, and the point's index.
    """
    ups = rests[:, :3] @ table.frames[:, :3, :3]
    heights = table.frames[:, :3, 3] @ rests[:, :3].T + rests[:, 3]
    bearings = np.arctan2(ups[..., 1], ups[..., 0]) * TURNS / (2 * np.pi)
    rows = heights, np.arccos(ups[..., 2].clip(-1, 1)), bearings, np.indices(heights.shape)[0]
    return np.ascontiguousarray(np.reshape(rows, (4, -1))[:, heights.argsort(axis=None)])


def learn_pairs(mesh: Mesh, viewpoints: Viewpoints) -> PairTable:
    """Sample a depth picture from each viewpoint, and keep the pairs that recur."""
    spacing = max(math.sqrt(viewpoints.areas.mean() / SAMPLES_A_VIEW), mesh.radius / 12)
    spacing = 2 ** (round(2 * math.log2(spacing)) / 2)
    views = [
        _sampled(mesh, direction, spacing)
        for direction in np.resize(viewpoints.directions, (400, 3))
    ]
    surface = np.concatenate([view[view[:, IS_EDGE] == 0] for view in views])
    scale = np.repeat([1 / spacing, 1.5], 3)  # a spacing counts as much as 40 degrees
    places = surface[:, :6] * scale
    tree, free, chosen = KDTree(places), np.ones(len(places), bool), []
    for at in np.random.default_rng(0).permutation(len(places)).tolist():
        if free[at] and len(near := tree.query_ball_point(places[at], 0.9)) >= 8:
            free[near] = False
            chosen.append(surface[near, :6].mean(axis=0))
    references = np.reshape(chosen[:MOST_REFERENCES] or surface[:1, :6], (-1, 6))
    frames = np.tile(np.eye(4), (len(references), 1, 1))
    for frame, row in zip(frames, references, strict=True):
        frame[:3, :3], frame[:3, 3] = looking_from(-row[3:] / np.linalg.norm(row[3:])).T, row[:3]

    tree, codes, sightings = KDTree(references * scale), [], np.zeros(len(references))
    for view in views:
        own = tree.query(view[:, :6] * scale)[1]
        np.add.at(sightings, own[view[:, IS_EDGE] == 0], 1)
        codes.append(_pair_codes(view, own, frames, spacing))
    found, counts = np.unique(np.concatenate(codes), return_counts=True)
    found = found[counts >= (RAREST * sightings[(found & 0xFFFF) // TURNS]).clip(2)]
    found = found[np.bincount(found >> 16, minlength=KEYS)[found >> 16] <= LARGEST_BUCKET]
    starts = np.searchsorted(found >> 16, np.arange(KEYS + 1)).astype(np.int32)
    painted = viewpoints.surface[::4].reshape(-1, 9)
    colours = painted[KDTree(painted[:, :6] * scale).query(references * scale, 4)[1], 6:].mean(
        axis=1
    )
    return PairTable(
        np.array([spacing]), frames, colours, starts, (found & 0xFFFF).astype(np.uint16)
    )


def _sampled(mesh: Mesh, direction: Array, spacing: float) -> Array:
    """The oriented samples of one view, in the mesh's frame."""
    rendering = render_from(mesh, direction, round(2 * mesh.radius / spacing * CELLS_A_SPACING) + 8)
    (fx, _, cx), (_, fy, cy), _ = rendering.matrix
    scene = depth_map(rendering.depth, (fx, fy, cx, cy), 1)
    samples, pose = oriented_samples(scene, spacing, math.inf), rendering.pose
    samples[:, :3] = (samples[:, :3] - pose[:3, 3]) @ pose[:3, :3]
    samples[:, 3:6] = samples[:, 3:6] @ pose[:3, :3]
    return samples


@leaf
def _vector(samples: Array, row: int, column: int) -> Vector:
    return (
        np.float64(samples[row, column]),
        np.float64(samples[row, column + 1]),
        np.float64(samples[row, column + 2]),
    )


@leaf
def _feature(
    samples: Array, row: int, origin: Vector, axes: tuple[Vector, Vector, Vector], spacing: float
) -> tuple[int, float]:
    """A sample's key in a reference point's frame, or -1, and its bearing there in TURNS."""
    gap = minus(_vector(samples, row, 0), origin)
    if dot(gap, gap) >= (0.999 * REACH * spacing) ** 2:
        return -1, 0.0
    x, y, height = dot(gap, axes[0]), dot(gap, axes[1]), dot(gap, axes[2]) / spacing
    radius = math.sqrt(x * x + y * y)
    if radius < spacing:
        return -1, 0.0
    x, y, normal = x / radius, y / radius, _vector(samples, row, NORMAL)
    along, beside = dot(normal, axes[0]), dot(normal, axes[1])
    out, sideways = along * x + beside * y, beside * x - along * y
    if samples[row, IS_EDGE]:
        out, sideways, _ = unit((out, sideways, 0.0))
        code = 125 + int(1.4 * out + 2.5) * 5 + int(1.4 * sideways + 2.5)
    else:
        up = dot(normal, axes[2])
        code = (int(2 * out + 2.5) * 5 + int(2 * sideways + 2.5)) * 5 + int(2 * up + 2.5)
    place = int(radius / spacing) * 2 * REACH + min(int(height + REACH + 0.5), 2 * REACH - 1)
    # The arc sine of the smaller of two unit components, to a hundredth of a bin.
    small = min(abs(x), abs(y))
    angle = small * (1 + small * small * (0.155 + 0.132 * small * small)) * TURNS / (2 * math.pi)
    angle = TURNS / 4 - angle if abs(y) > abs(x) else angle
    angle = TURNS / 2 - angle if x < 0 else angle
    return place * DIRECTIONS + code, TURNS - angle if y < 0 else angle


@kernel
def _pair_codes(samples: Array, references: Array, frames: Array, spacing: float) -> Array:
    """For each pair of one view, its key in the high bits and its entry in the low 16."""
    codes, count = np.empty(len(samples) ** 2, np.int64), 0
    for first in range(len(samples)):
        if samples[first, IS_EDGE]:
            continue
        own, normal = references[first], _vector(samples, first, NORMAL)
        beside = unit(cross(normal, (frames[own, 0, 0], frames[own, 1, 0], frames[own, 2, 0])))
        axes = cross(beside, normal), beside, normal
        for second in range(len(samples)):
            key, turn = _feature(samples, second, _vector(samples, first, 0), axes, spacing)
            if key >= 0:
                codes[count] = (key << 16) + own * TURNS + int(turn + 0.5) % TURNS
                count += 1
    return codes[:count].copy()


@leaf
def _resting_peak(
    votes: Array,
    priors: Array,
    stances: Array,
    plane: Array,
    axes: tuple[Vector, Vector, Vector],
) -> tuple[int, int, float]:
    """The reference point, turn and votes of the best match that leaves the part resting.

    So few do that it stands out even where clutter has more votes for others.
    """
    up = plane[0], plane[1], plane[2]
    slope = math.acos(min(1.0, max(-1.0, dot(up, axes[2]))))
    bearing = math.atan2(dot(up, axes[1]), dot(up, axes[0])) * TURNS / (2 * math.pi)
    play = min(TURNS // 2, int(1 / (math.sin(slope) + 0.01)))
    best = 0, 0, 0.0
    for at in range(stances.shape[1] if plane[3] else 0):
        if abs(stances[1, at] - slope) < SAME_SLOPE:
            own, middle = int(stances[3, at]), int(stances[2, at] - bearing + 2 * TURNS + 0.5)
            for turn in range(middle - play, middle + play + 1):
                strength = np.float64(votes[own * TURNS + (turn & TURNS - 1)] * priors[own])
                if strength > best[2]:
                    best = own, turn & TURNS - 1, strength
    return best


@kernel
def vote(table: PairTable, stances: Array, voters: Voters) -> tuple[Array, Array]:
    """The (chosen * PEAKS, 4, 4) poses that the reference points vote for most, and their votes."""
    samples, likeness, chosen, priors, planes = voters
    spacing, frames, starts, entries = table.spacing[0], table.frames, table.starts, table.entries
    poses, strengths = np.zeros((len(chosen) * PEAKS, 4, 4)), np.zeros(len(chosen) * PEAKS)
    # Bytes keep the votes in the nearest cache. Far fewer than 256 samples ever agree.
    votes, peaks = np.zeros(len(frames) * TURNS, np.uint8), np.zeros(len(frames), np.float32)
    seen = np.full(KEYS, 0, np.uint32)  # a bit for each turn at which a key has voted
    keys, near = np.empty(len(samples), np.int64), np.empty(len(samples), np.uint64)
    across, heights, depths = samples[:, 0].copy(), samples[:, 1].copy(), samples[:, 2].copy()
    gaps = np.empty_like(across)
    for number, first in enumerate(chosen):
        origin, normal = _vector(samples, first, 0), _vector(samples, first, NORMAL)
        beside = unit(cross(normal, (1.0, 0.0, 0.0) if abs(normal[0]) < 0.9 else (0.0, 1.0, 0.0)))
        axes = cross(beside, normal), beside, normal
        votes[:], used = 0, 0
        low = np.searchsorted(heights, origin[1] - REACH * spacing)
        high, count = np.searchsorted(heights, origin[1] + REACH * spacing), 0
        reach, least = np.float32((REACH * spacing) ** 2), np.float32(STRANGE) * likeness[first]
        for at in range(np.uint64(low), np.uint64(high)):  # without branches, which would miss
            gaps[at] = (
                (across[at] - across[first]) ** 2
                + (heights[at] - heights[first]) ** 2
                + (depths[at] - depths[first]) ** 2
            )
        for at in range(np.uint64(low), np.uint64(high)):
            near[np.uint64(count)] = at
            count += (gaps[at] < reach) & (likeness[at] >= least)
        for second in near[:count]:
            key, angle = _feature(samples, second, origin, axes, spacing)
            turn = int(angle + 0.5) % TURNS
            if key < 0 or seen[key] >> turn & 1:
                continue
            seen[key] |= 1 << turn
            keys[used] = key
            used += 1
            back, last = np.uint64(TURNS - turn), np.uint64(TURNS - 1)
            for at in range(np.uint64(starts[key]), np.uint64(starts[key + 1])):
                entry = np.uint64(entries[at])
                votes[(entry & ~last) | ((entry + back) & last)] += 1
        for at in range(used):
            seen[keys[at]] = 0
        for own in range(len(frames)):
            most = np.uint8(0)
            for at in range(np.uint64(own * TURNS), np.uint64(own * TURNS + TURNS)):
                most = max(most, votes[at])
            peaks[own] = most * priors[number, own]
        for row in range(number * PEAKS, (number + 1) * PEAKS):
            if (row + 1) % PEAKS:
                own = int(peaks.argmax())
                strengths[row], peaks[own] = peaks[own], 0
                turn = int(votes[own * TURNS : (own + 1) * TURNS].argmax())
            else:
                low = np.searchsorted(stances[0], planes[number, 3] - SAME_HEIGHT * spacing)
                high = np.searchsorted(stances[0], planes[number, 3] + SAME_HEIGHT * spacing)
                own, turn, strengths[row] = _resting_peak(
                    votes, priors[number], stances[:, low:high], planes[number], axes
                )
            angle = turn * 2 * math.pi / TURNS
            cos, sin = math.cos(angle), math.sin(angle)
            for axis in range(3):
                x, y = (
                    cos * axes[0][axis] - sin * axes[1][axis],
                    sin * axes[0][axis] + cos * axes[1][axis],
                )
                poses[row, axis, 3] = origin[axis]
                for column in range(3):
                    value = (
                        x * frames[own, column, 0]
                        + y * frames[own, column, 1]
                        + normal[axis] * frames[own, column, 2]
                    )
                    poses[row, axis, column] = value
                    poses[row, axis, 3] -= value * frames[own, column, 3]
            poses[row, 3, 3] = 1
    return poses, strengths
