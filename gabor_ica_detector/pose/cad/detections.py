"""From a refined pose to a `Detection`."""

from __future__ import annotations

import math

import cv2
import numpy as np

from gabor_ica_detector.learning.activations import sigmoid
from gabor_ica_detector.model.detection import Box3D, Detection, OrientedBox
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.pose.cad.nms import Candidate
from gabor_ica_detector.pose.cad.part import Part
from gabor_ica_detector.pose.camera import Camera
from gabor_ica_detector.pose.rigid import rigid

# Standard deviations of the poses that are right, for a part in full view.
PIXEL_ERROR = 1.0  # across the line of sight
DEPTH_RANGE_ERROR, COLOUR_RANGE_ERROR = 0.002, 0.022  # of the range
DEPTH_TURN_ERROR, COLOUR_TURN_ERROR = math.radians(2), math.radians(5)
RIGHT_RANGE = 0.2  # diameters by which a right pose's range may be off


def score_of(found: Candidate, part: Part) -> float:
    """The probability that a pose is right. From colour alone, its range must be near enough."""
    score = float(sigmoid(np.array(found.logit)))
    if found.by_depth or found.on_plane:
        return score
    error = COLOUR_RANGE_ERROR * float(np.linalg.norm(found.pose[:3, 3]))
    return score * math.erf(RIGHT_RANGE * part.diameter / error / math.sqrt(2))


def describe(found: Candidate, part: Part, camera: Camera) -> Detection:
    """Project a pose into the camera's own frame."""
    pose, mesh = found.pose, part.mesh
    corners = part.outline(pose)
    corners = corners[np.append(True, np.diff(corners, axis=0).any(axis=1))]
    points = np.vstack([corners, part.extremes @ pose[:3, :3].T + pose[:3, 3], part.anchor(pose)])
    pixels = camera.project(points)
    outline, extremes, anchor = pixels[: len(corners)], pixels[:-1], pixels[-1]
    assert camera.size is not None
    box = np.append(extremes.min(axis=0), extremes.max(axis=0)).clip(0, camera.size * 2)
    (x, y), (width, height), degrees = cv2.minAreaRect(extremes.astype(np.float32))
    if width < height:
        width, height, degrees = height, width, degrees + 90
    reported = part.symmetries.canonical(pose) @ rigid(-mesh.centre)
    return Detection(
        found.label,
        score_of(found, part),
        tuple(box.tolist()),
        oriented_box=OrientedBox(x, y, width, height, math.radians((90 - degrees) % 180 - 90)),
        outline=tuple(map(tuple, outline.round(2).tolist())),
        visible=float(found.visible),
        anchor=tuple(anchor.tolist()),
        match=float(found.match),
        pose=reported,
        covariance=_covariance(found, reported, camera.matrix[0, 0]),
        box_3d=Box3D(rigid(mesh.centre), tuple(mesh.size.tolist())),
    )


def _covariance(found: Candidate, reported: Array, focal: float) -> Array:
    """(6, 6), at the mesh file's origin, which an error of turn moves if it is off the part."""
    middle = found.pose[:3, 3]
    along = DEPTH_RANGE_ERROR if found.by_depth or found.on_plane else COLOUR_RANGE_ERROR
    turn = DEPTH_TURN_ERROR if found.by_depth else COLOUR_TURN_ERROR
    covariance = np.diag([(PIXEL_ERROR * middle[2] / focal) ** 2] * 3 + [turn**2] * 3)
    covariance[:3, :3] += along**2 * np.outer(middle, middle)
    lever = np.eye(6)
    lever[:3, 3:] = np.cross(reported[:3, 3] - middle, np.eye(3))
    return np.asarray(lever @ covariance @ lever.T / max(found.visible, 0.1))
