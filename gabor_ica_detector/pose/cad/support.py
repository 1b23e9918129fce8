"""The planes on which parts lie, from depth or from the parts' own poses, as evidence for a pose.

A plane is a row of four: a unit normal n that points to the camera's side, and the d of n . x = d.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from gabor_ica_detector.kernels.compilation import kernel
from gabor_ica_detector.model.types import Array, Box
from gabor_ica_detector.pose.cad.depth_fit import cell_at, tolerance
from gabor_ica_detector.pose.cad.depth_map import PLANE, WARP, DepthMap
from gabor_ica_detector.pose.cad.part import Part
from gabor_ica_detector.pose.cad.resting import HEIGHT_ERROR, Slack, resting
from gabor_ica_detector.pose.cad.vectors import Lens, cross, dot, plus, projected, triple, unit

NO_PLANES = np.zeros((0, 4))
BY_DEPTH, BY_COLOUR = Slack(math.radians(5), 0.005), Slack(math.radians(8), 0.04)
BETWEEN_TWO = Slack(math.radians(11), 0.06)  # when the plane comes from one other pose
MOST_PLANES, STRIDE = 4, 5  # and the cells between those that they are fitted to
RING, RING_RADIUS = 12, 1.25  # points round a part's foot that show a plane to be there, and radii
ASTRAY = 0.25  # the share of the parts on a table that lean, or lie on others
CONVINCING = 0.4  # the Bayes factor of one proposal from which parts are taken to share a plane
RESTS = 3.0  # the odds from which a pose is taken to rest
PROPOSED = 8  # of each part's stable poses propose a plane


def planes_in(scene: DepthMap, least: float) -> Array:
    """The planes of the largest flat regions that are over `least` metres across."""
    cells = scene.cells[::STRIDE, ::STRIDE].reshape(-1, 7)
    cells = cells[cells[:, PLANE] > least].astype(float)
    planes: list[list[float]] = []
    while len(planes) < MOST_PLANES and len(cells) > 30:
        widths, counts = np.unique(cells[:, PLANE], return_counts=True)  # a width names a region
        own = on = cells[:, PLANE] == widths[counts.argmax()]
        for _ in range(2):
            middle = cells[on, :3].mean(axis=0)
            centred = cells[on, :3] - middle
            normal = np.linalg.eigh(centred.T @ centred)[1][:, 0]
            on = own | (np.abs((cells[:, :3] - middle) @ normal) < 2 * WARP * cells[:, 2])
        normal *= -np.sign(normal @ middle)
        planes.append([*normal, normal @ middle])
        cells = cells[~on]
    return np.reshape(planes, (-1, 4))


def planes_under(scene: DepthMap, planes: Array, points: Array) -> Array:
    """(n, 4): for (n, 3) points, the normal of the plane that shows nearest each, and the height
    over it; zeros without planes.
    """
    cells = scene.cells[::STRIDE, ::STRIDE, :3].reshape(-1, 3)
    rows, columns = np.nonzero(_lie_on(cells, planes))
    if not len(rows):
        return np.zeros((len(points), 4))
    rows, columns = (index[:: 1 + len(index) // 200] for index in (rows, columns))
    shown = cells[rows]
    under = planes[columns[(np.square(shown).sum(axis=1) - 2 * points @ shown.T).argmin(axis=1)]]
    under[:, 3] = np.einsum("ij,ij->i", under[:, :3], points) - under[:, 3]
    return np.asarray(under)


def plane_behind(scene: DepthMap, planes: Array, box: Box, lens: Lens) -> Array:
    """The one of these planes that shows most in and round a box of the picture, if any does."""
    corners = (np.reshape(box, (2, 2)) - lens[2:]) / lens[:2] * scene.lens[:2] + scene.lens[2:]
    (x0, y0), (x1, y1) = (np.array([[1.5, -0.5], [-0.5, 1.5]]) @ corners).clip(0).astype(int)
    cells = scene.cells[y0:y1:2, x0:x1:2, :3].reshape(-1, 3)
    counts = _lie_on(cells, planes).sum(axis=0)
    return planes[[counts.argmax()]] if counts.max(initial=0) > len(cells) / 5 else NO_PLANES


def _lie_on(points: Array, planes: Array) -> Array:
    """(points, planes) bool."""
    return np.asarray(np.abs(points @ planes[:, :3].T - planes[:, 3]) < WARP * points[:, 2:])


def depth_support(part: Part, scene: DepthMap, planes: Array, poses: Array) -> Array:
    """(poses, 3): the log odds that each rests on a plane that shows round it; how much of one
    shows there, from 0 to 1; and that times the radii by which the part sinks into it.
    """
    odds = resting(part.rests, part.mesh.radius, poses, planes, BY_DEPTH)
    return np.asarray(_surroundings(scene, planes, part.extremes, part.mesh.radius, poses, odds))


@kernel
def _surroundings(
    scene: DepthMap, planes: Array, extremes: Array, radius: float, poses: Array, odds: Array
) -> Array:
    result = np.zeros((len(poses), 3))
    for row, pose in enumerate(poses):
        middle, reach = (pose[0, 3], pose[1, 3], pose[2, 3]), 1.5 * tolerance(scene, pose, radius)
        for column, plane in enumerate(planes):
            up = plane[0], plane[1], plane[2]
            height = dot(up, middle) - plane[3]
            if abs(height) > 1.2 * radius:
                continue
            foot, first = plus(middle, up, -height), unit(cross(up, (0.6, 0.8, 0.0)))
            on = beyond = 0
            for at in range(RING):
                angle = 2 * math.pi * at / RING
                x, y, z = plus(
                    plus(foot, first, RING_RADIUS * radius * math.cos(angle)),
                    cross(up, first),
                    RING_RADIUS * radius * math.sin(angle),
                )
                v, u = cell_at(scene, *projected(scene.lens, (x, y, max(z, 1e-3))))
                if v >= 0 and scene.cells[v, u, 2] > 0:
                    gap = dot(up, triple(scene.cells, v, u, 0)) - plane[3]
                    on, beyond = on + (abs(gap) < reach), beyond + (gap < -3 * reach)
            shows = min(1.0, 3 * on / RING) * on / (on + 2 * beyond + 1e-9)
            x, y, z = (
                dot(up, (pose[0, 0], pose[1, 0], pose[2, 0])),
                dot(up, (pose[0, 1], pose[1, 1], pose[2, 1])),
                dot(up, (pose[0, 2], pose[1, 2], pose[2, 2])),
            )
            lowest = 0.0
            for at in range(len(extremes)):
                lowest = min(
                    lowest, x * extremes[at, 0] + y * extremes[at, 1] + z * extremes[at, 2]
                )
            sunk = min(0.3, -(height + lowest + reach) / radius)
            result[row, 0] = max(result[row, 0], (on > 0) * math.log1p(odds[row, column, 0]))
            result[row, 1] = max(result[row, 1], shows)
            result[row, 2] = max(result[row, 2], shows * sunk)
    return result


def colour_support(part: Part, planes: Array, poses: Array) -> Array:
    """(poses, 3), for no plane or one: the log odds that each rests on it; 1 if there is one; and
    the share of the range, up to a quarter, by which each is too near or too far to lie on it.
    """
    result = np.zeros((len(poses), 3))
    if len(planes):
        odds, _, gaps = resting(part.rests, part.mesh.radius, poses, planes, BY_COLOUR)[:, 0].T
        result[:, 0], result[:, 1] = np.log1p(odds), 1
        result[:, 2] = np.minimum(np.abs(gaps / planes[0, 3]), 0.25)
    return result


def settled(part: Part, planes: Array, poses: Array, share: float) -> tuple[Array, Array]:
    """Slide the poses that rest on the plane, if there is one, this share of the way to it along
    their rays. Also tell which they are.
    """
    poses, rests = poses.copy(), np.zeros(len(poses), bool)
    if len(planes):
        odds, _, gaps = resting(part.rests, part.mesh.radius, poses, planes, BY_COLOUR)[:, 0].T
        along, rests = np.minimum(poses[:, :3, 3] @ planes[0, :3], -part.mesh.radius), odds > RESTS
        poses[:, :3, 3] *= (1 - share * rests * gaps / along)[:, None]
    return poses, rests


def common_plane(parts: Sequence[Part], poses: Array, beliefs: Array) -> Array:
    """The plane, if there is one, on which several parts rest in stable poses.

    Each part has a (4, 4) pose, and the probability that this is right. Each proposes planes,
    and the others judge them.
    """
    if len(parts) < 2:
        return NO_PLANES
    proposed = [
        _under(part.rests[:PROPOSED], pose) for part, pose in zip(parts, poses, strict=True)
    ]
    planes = np.concatenate(proposed)
    owners = np.repeat(np.arange(len(parts)), list(map(len, proposed)))
    priors = np.concatenate([part.rests[:PROPOSED, 4] for part in parts]) * beliefs[owners]
    fits = np.array(
        [
            resting(part.rests, part.mesh.radius, pose[None], planes, BETWEEN_TWO)[0]
            for part, pose in zip(parts, poses, strict=True)
        ]
    )
    agreeing = (1 - ASTRAY) * beliefs[:, None] * fits[..., 0]
    ratios = agreeing + 1 - (1 - ASTRAY) * beliefs[:, None]
    others = np.where(owners == np.arange(len(parts))[:, None], 1, ratios).prod(axis=0)
    factors = others * priors / beliefs.sum() * (planes[:, 3] < 0)
    best = factors.argmax()
    if factors[best] < CONVINCING:
        return NO_PLANES
    # Least squares: each part that agrees has its own idea of the normal, and its middle a height.
    rows, values = [], []
    for part, pose, weight, (_, rest, _) in zip(
        parts, poses, np.sqrt(agreeing[:, best] / ratios[:, best]), fits[:, best], strict=True
    ):
        *up, height, _ = part.rests[int(rest)]
        spread = math.hypot(HEIGHT_ERROR * part.mesh.radius, BY_COLOUR.range * planes[best, 3])
        rows += [
            np.eye(3, 4) * weight / BY_COLOUR.tilt,
            np.append(pose[:3, 3], -1) * weight / spread,
        ]
        values += [*(pose[:3, :3] @ up * weight / BY_COLOUR.tilt), height * weight / spread]
    plane = np.linalg.lstsq(np.vstack(rows), np.array(values), rcond=None)[0]
    return np.asarray(plane[None] / np.linalg.norm(plane[:3])) if plane[3] < 0 else NO_PLANES


def _under(rests: Array, pose: Array) -> Array:
    """The plane under a part for each of these stable poses."""
    ups = rests[:, :3] @ pose[:3, :3].T
    return np.column_stack([ups, ups @ pose[:3, 3] - rests[:, 3]])
