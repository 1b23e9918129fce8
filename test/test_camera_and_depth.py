import math

import camera_messages as camera
import cv2
import numpy as np
import pytest

from gabor_ica_detector.model.detection import Detection, OrientedBox
from gabor_ica_detector.model.errors import InputError
from gabor_ica_detector.pose.camera import Camera
from gabor_ica_detector.pose.locating import locate
from gabor_ica_detector.stream.pixels import decode_depth

SIZE = (640, 480)
PART = Detection("part", 0.9, (300, 200, 400, 300))
POINTS = np.array([[0.0, 0.0, 1.0], [0.55, -0.4, 1.0], [-0.6, 0.45, 1.0]])


def lens(size=SIZE):
    return Camera.from_info(camera.camera_info(size=size))


def anchor_range(found, depth, size):
    (located,) = locate([found], lens(size), depth.astype(np.float32))
    return None if located.pose is None else located.pose[2, 3]


def turn_of(pose):
    return math.atan2(pose[1, 0], pose[0, 0])


def scene(part=0.8, background=1.2):
    depth = np.full(SIZE[::-1], background)
    depth[200:300, 300:400] = part
    return depth


@pytest.mark.parametrize(
    ("model", "d"),
    [
        ("plumb_bob", (-0.3, 0.1, 0.002, -0.001, -0.01)),
        ("rational_polynomial", (0.5, -0.2, 0.001, 0.0, 0.05, 0.8, -0.1, 0.02)),
        ("equidistant", (0.1, -0.02, 0.01, 0.0)),
        ("equidistant", (0.0, 0.0, 0.0, 0.0)),
    ],
)
def test_rays_undo_the_lens(model, d):
    info = camera.camera_info(d=d, model=model)
    project = cv2.fisheye.projectPoints if model == "equidistant" else cv2.projectPoints
    pixels = project(POINTS[None], np.zeros(3), np.zeros(3), info.k.reshape(3, 3), info.d)[0]
    rays = Camera.from_info(info).rays(pixels.reshape(-1, 2) + 0.5)
    assert Camera.from_info(info).project(POINTS) == pytest.approx(pixels.reshape(-1, 2) + 0.5)
    assert rays == pytest.approx(POINTS, abs=1e-5)


def test_rectified_images_use_p_and_no_distortion():
    info = camera.camera_info(d=(-0.3, 0.1, 0, 0, 0))
    info.p[[0, 5, 3]] = 400, 400, -400 * 0.1
    right = Camera.from_info(info, rectified=True)
    (located,) = locate([PART], right, plane=(0, 0, 1, -2))
    assert located.pose[:3, 3] == pytest.approx([2 * 30 / 400, 2 * 10 / 400, 2])
    assert right.baseline == pytest.approx((0.1, 0))


def test_binning_a_window_and_resizing_scale_the_intrinsics():
    info = camera.camera_info()
    half = Camera.from_info(info).for_size((320, 240))
    assert half.rays(np.array([[210.0, 120.0]]))[0] == pytest.approx([0.2, 0, 1])
    info.binning_x = info.binning_y = 2
    info.roi.x_offset, info.roi.y_offset, info.roi.width, info.roi.height = 120, 40, 401, 300
    window = Camera.from_info(info).for_size((200, 150))
    assert window.rays(np.array([[150.0, 100.0]]))[0] == pytest.approx([0.2, 0, 1])


@pytest.mark.parametrize(
    ("info", "words"),
    [
        (camera.camera_info(focal=0), "not calibrated"),
        (camera.camera_info(size=(1280, 720)), "1280x720"),
        (camera.camera_info(d=(0.1,), model="omni"), "omni"),
    ],
)
def test_a_calibration_that_does_not_fit_is_refused(info, words):
    with pytest.raises(InputError, match=words):
        Camera.from_info(info).for_size(SIZE)


def test_range_ignores_holes_and_wild_readings():
    depth, random = scene(), np.random.default_rng(0)
    noise = random.random(depth.shape)
    for limit, value in ((0.6, 0), (0.3, np.nan), (0.2, np.inf), (0.05, 5.0), (0.02, 0.2)):
        depth[noise < limit] = value
    depth[235:265, 335:365] = 0
    assert anchor_range(PART, depth, SIZE) == pytest.approx(0.8)


def test_range_is_the_rings_and_not_that_of_the_background_in_it():
    depth = scene()
    depth[210:290, 310:390] = 1.2
    assert anchor_range(PART, depth, SIZE) == pytest.approx(0.8)


def test_range_is_not_that_of_a_bar_in_front():
    depth = scene()
    depth[:, 330:375] = 0.5
    assert anchor_range(PART, depth, SIZE) == pytest.approx(0.8)


def test_range_is_that_of_the_anchor_on_a_slope_at_any_resolution():
    depth = np.tile(np.linspace(0.5, 1.14, 640), (480, 1))
    gripped = Detection("part", 0.9, PART.box, anchor=(320, 250))
    assert anchor_range(gripped, depth, SIZE) == pytest.approx(0.82, abs=0.003)
    assert anchor_range(gripped, depth[::2, ::2], SIZE) == pytest.approx(0.82, abs=0.003)


def test_range_at_the_frames_edge_and_beyond_it():
    assert anchor_range(PART, scene()[:250, :350], (350, 250)) == pytest.approx(0.8)
    assert anchor_range(PART.shifted(-350, -250), scene()[250:, 350:], (290, 230)) == pytest.approx(
        0.8
    )
    for right in (-600, 600):
        assert anchor_range(PART.shifted(right, 0), scene(), SIZE) is None


@pytest.mark.parametrize("form", ["16UC1", "32FC1"])
def test_range_from_a_message_with_odd_rows_in_the_other_byte_order(form):
    values, metres = decode_depth(camera.depth(scene(), form, big=True, padding=3))
    assert anchor_range(PART, values * metres, SIZE) == pytest.approx(0.8)


def test_an_object_that_the_sensor_cannot_read_gets_no_range():
    depth = scene()
    depth[208:292, 308:392] = 0
    depth[depth == 0.8] = 1.2
    assert anchor_range(PART, depth, SIZE) is None


def test_a_turn_counter_clockwise_on_screen_is_negative_about_z():
    box = OrientedBox(350, 250, 100, 50, 0.5)
    found = Detection("part", 0.9, PART.box, angle=0.3, oriented_box=box)
    (located,) = locate([found], lens(), plane=(0, 0, 1, -2))
    box_pose, size = located.box_3d
    assert (turn_of(located.pose), turn_of(located.pose @ box_pose)) == pytest.approx((-0.3, -0.5))
    assert size == pytest.approx((0.4, 0.2, 0))


def test_a_tilted_table_and_one_behind_the_camera():
    normal = np.array([0, math.sin(0.6), math.cos(0.6)])
    (located,) = locate([PART], lens(), plane=(*-normal, 0.7))
    point = located.pose[:3, 3]
    assert point @ normal == pytest.approx(0.7)
    assert point[:2] / point[2] == pytest.approx([30 / 500, 10 / 500])
    assert located.pose[:3, 2] == pytest.approx(normal)
    assert np.linalg.det(located.pose) == pytest.approx(1)
    assert locate([PART], lens(), plane=(*normal, 0.7))[0].pose is None
