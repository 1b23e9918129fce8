"""Rigid transforms as (4, 4) matrices, and detections moved by them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from gabor_ica_detector.model.detection import Detection
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.pose.quaternions import rotation_of


def rigid(translation: Sequence[float] | Array, rotation: Rotation | None = None) -> Array:
    """Return the (4, 4) matrix that rotates, and then translates by x, y, z."""
    matrix = np.eye(4)
    matrix[:3, 3] = translation
    if rotation is not None:
        matrix[:3, :3] = rotation.as_matrix()
    return matrix


def pose_from(position: Sequence[float] | Array, quaternion: Sequence[float] | Array) -> Array:
    """Return the (4, 4) pose of a position x, y, z and a quaternion x, y, z, w."""
    pose = rigid(position)
    pose[:3, :3] = rotation_of(quaternion)
    return pose


def offset_from(values: Sequence[float]) -> Array:
    """Return the (4, 4) matrix of x, y, z and, optionally, URDF's roll, pitch, yaw in degrees."""
    return rigid(values[:3], Rotation.from_euler("xyz", values[3:] or (0, 0, 0), degrees=True))


def turn_between(pose: Array, other: Array) -> float:
    """Return the angle, in radians, of the rotation from one (4, 4) pose to another."""
    return float(Rotation.from_matrix(pose[:3, :3].T @ other[:3, :3]).magnitude())


def transformed(found: Detection, transform: Array) -> Detection:
    """Express a detection's pose and covariance in the frame that a (4, 4) transform leads to."""
    if found.pose is None:
        return found
    covariance = found.covariance
    if covariance is not None:
        both = np.zeros((6, 6))
        both[:3, :3] = both[3:, 3:] = transform[:3, :3]
        covariance = both @ covariance @ both.T
    return replace(found, pose=transform @ found.pose, covariance=covariance)
