import math

import numpy as np
import pytest

from gabor_ica_detector.demo.parts import draw_parts
from gabor_ica_detector.demo.scene import Placement, compose, draw_table


def test_boxes_enclose_what_was_drawn(frames):
    for picture in frames[::5]:
        changed = np.abs(picture.pixels.astype(int) - draw_table()).max(axis=2) > 0
        assert [found.label for found in picture.annotations] == ["board", "bracket", "gear"]
        for found in picture.annotations:
            x0, y0, x1, y1 = map(int, found.box)
            assert changed[found.mask > 0].mean() > 0.99
            changed[y0 - 2 : y1 + 2, x0 - 2 : x1 + 2] = False
        assert not changed.any()


def test_a_positive_angle_is_counter_clockwise_on_screen():
    def pixels(angle):
        table = np.zeros((200, 200, 3), np.uint8)
        return compose("", table, draw_parts(), [Placement("bracket", 100, 100, angle)]).pixels

    assert pixels(math.pi / 2) == pytest.approx(np.rot90(pixels(0)).astype(int), abs=8)
