"""The quaternion functions agree with SciPy's."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation, Slerp

from gabor_ica_detector.pose.quaternions import quaternion_of, rotation_of, slerp
from gabor_ica_detector.pose.rigid import rigid

HALF_TURNS = np.pi * np.r_[np.eye(3), [[0.6, -0.8, 0]]]
TURNS = Rotation.from_rotvec(
    np.r_[np.zeros((1, 3)), HALF_TURNS, np.random.default_rng(0).normal(0, 2, (200, 3))]
)


def test_a_matrix_and_its_quaternion_are_one_rotation():
    for turn in TURNS:
        quaternion = quaternion_of(rigid((1, 2, 3), turn))
        assert quaternion[3] >= 0
        assert abs(np.dot(quaternion, turn.as_quat())) == pytest.approx(1, abs=1e-12)
        assert np.allclose(rotation_of(-1.01 * turn.as_quat()), turn.as_matrix(), atol=1e-12)


@pytest.mark.parametrize("share", [0, 0.3, 1])
def test_slerp_takes_the_shorter_way_at_an_even_rate(share):
    for at in range(len(HALF_TURNS), len(TURNS) - 1):
        for ends in (TURNS[[at, at + 1]], TURNS[[at, at]]):
            start, end = ends.as_quat()
            between = Rotation.from_quat(slerp(start, -0.995 * end, share))
            assert (between.inv() * Slerp([0, 1], ends)(share)).magnitude() < 1e-7


def test_a_quaternion_of_zeros_is_refused():
    with pytest.raises(ValueError, match="zeros"):
        rotation_of((0, 0, 0, 0))
