"""An evaluation of poses as one HTML page, with the worst of them drawn."""

from __future__ import annotations

import math

import cv2
import numpy as np

from gabor_ica_detector.evaluation.pose_accuracy import LIMITS, PoseEvaluation, PoseTrial
from gabor_ica_detector.evaluation.report import SHOWN
from gabor_ica_detector.formats import pages
from gabor_ica_detector.formats.images import read_image
from gabor_ica_detector.model.mesh import Mesh
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.pose.rigid import rigid
from gabor_ica_detector.teaching.rendering import render

_TILE = 192  # pixels
_CONTEXT = 1.3  # a tile's side, in diameters of its part
_TRUE, _FOUND = (80, 220, 60), (200, 60, 255)  # BGR


def pose_report(evaluation: PoseEvaluation, title: str) -> str:
    """Return the page."""
    wrong, missed = [], []
    for trial in evaluation.trials:
        pairs = trial.pairs("mssd", 1.0)
        for column in range(len(trial.truths)):
            if column not in pairs:
                missed.append((trial, column))
            elif (error := trial.errors[pairs[column], column, 0]) >= LIMITS["mssd"][0]:
                wrong.append((error, trial, column, pairs[column]))
    wrong.sort(key=lambda entry: -entry[0])
    legend = "The true pose is green, and the detection is pink."
    sections = [
        pages.table(evaluation.table(), total=True),
        *map(pages.paragraph, evaluation.remarks()),
        pages.heading("Worst poses"),
        pages.paragraph(
            f"{min(SHOWN, len(wrong))} of {len(wrong)} with an MSSD of 0.05 to 1 diameter. {legend}"
        ),
        pages.tiles(_figure(evaluation, *entry[1:]) for entry in wrong[:SHOWN]),
        pages.heading("Misses"),
        pages.paragraph(
            f"{min(SHOWN, len(missed))} of {len(missed)} with no detection within a diameter."
        ),
        pages.tiles(_figure(evaluation, *entry, None) for entry in missed[:SHOWN]),
    ]
    return pages.page(title, sections)


def _figure(evaluation: PoseEvaluation, trial: PoseTrial, column: int, row: int | None) -> str:
    """The picture round a true pose, beside the same with the mesh drawn at each pose."""
    mesh, truth, matrix = (
        evaluation.parts[trial.label].mesh,
        trial.truths[column],
        trial.frame.matrix,
    )
    x, y, z = matrix @ (truth @ rigid(mesh.centre))[:3, 3]
    z = max(z, mesh.radius)
    zoom = _TILE * z / (2 * _CONTEXT * mesh.radius * matrix[0, 0])
    window = np.array(
        [[zoom, 0, _TILE / 2 - zoom * x / z], [0, zoom, _TILE / 2 - zoom * y / z], [0, 0, 1]]
    )
    tile = cv2.warpAffine(read_image(trial.frame.image), window[:2], (_TILE, _TILE))
    tiles, caption = [_drawn(tile, mesh, truth, window @ matrix, _TRUE)], trial.label
    if row is not None:
        found, (mssd, mspd, _) = trial.found[row], trial.errors[row, column]
        assert found.pose is not None
        tiles.append(_drawn(tile, mesh, found.pose, window @ matrix, _FOUND))
        caption += f" {found.score:.2f}: MSSD {mssd:.2f}, MSPD {math.ceil(mspd)} px"
    return pages.figure(np.hstack([tile, *tiles]), caption, "/".join(trial.frame.image.parts[-3:]))


def _drawn(
    tile: Array, mesh: Mesh, pose: Array, matrix: Array, colour: tuple[int, int, int]
) -> Array:
    drawn = render(mesh, pose @ rigid(mesh.centre), matrix, (_TILE, _TILE))
    shaded = (0.3 - 0.7 * drawn.normals()[..., 2:]).clip(0) * colour
    return np.where(drawn.mask[..., None], 0.25 * tile + 0.75 * shaded, tile).astype(np.uint8)
