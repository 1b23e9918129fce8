import contextlib
import dataclasses

import camera_messages as camera
import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gabor_ica_detector.model.errors import InputError
from gabor_ica_detector.stream.pixels import decode_depth, decode_image

COLOURS = np.array([[(0, 0, 255), (0, 255, 0), (255, 0, 0)], [(255,) * 3, (30, 90, 200), (0,) * 3]])
CHART = np.kron(COLOURS, np.ones((16, 16, 1))).astype(np.uint8)


def patches(pixels):
    assert pixels.dtype == np.uint8
    assert pixels.shape[:2] == CHART.shape[:2]
    return pixels[8::16, 8::16].astype(int)


@pytest.mark.parametrize("padding", [0, 5])
@pytest.mark.parametrize("encoding", camera.COLOUR_ENCODINGS)
def test_every_colour_encoding_gives_the_known_colours(encoding, padding):
    message = camera.image(CHART, encoding, padding=padding)
    assert patches(decode_image(message)) == pytest.approx(COLOURS, abs=2)


@pytest.mark.parametrize("big", [False, True])
@pytest.mark.parametrize("bits", [10, 12, 16])
@pytest.mark.parametrize("encoding", ["mono16", "rgba16", "bayer_grbg16"])
def test_sixteen_bit_cameras_fill_the_range_in_either_byte_order(encoding, bits, big):
    expected = decode_image(camera.image(CHART, encoding.replace("16", "8")))
    message = camera.image(CHART, encoding, big=big, bits=bits, padding=3)
    assert patches(decode_image(message)) == pytest.approx(patches(expected), abs=1)


@pytest.mark.parametrize(("encoding", "planes"), [("nv12", 1.5), ("nv24", 3)])
def test_a_step_that_counts_all_planes(encoding, planes):
    message = camera.image(CHART, encoding)
    message.step = int(message.step * planes)
    assert patches(decode_image(message)) == pytest.approx(COLOURS, abs=2)


@pytest.mark.parametrize(
    "format", ["rgb8; jpeg compressed bgr8", "jpeg", "", "bgra8; png compressed bgr8", "png"]
)
def test_compressed_images_are_bgr_whatever_the_first_word(format):
    message = camera.compressed(camera.encoded(CHART, "png" if "png" in format else "jpeg"), format)
    assert patches(decode_image(message)) == pytest.approx(COLOURS, abs=3)


def test_compressed_mosaics_grey_and_twelve_bit_colour():
    mosaic = camera.image(CHART, "bayer_rggb8").data.reshape(CHART.shape[:2])
    data = camera.encoded(mosaic, "png")
    coloured = decode_image(camera.compressed(data, "bayer_rggb8; png compressed "))
    assert patches(coloured) == pytest.approx(COLOURS)
    grey = decode_image(camera.compressed(data, "bayer_rggb8; png compressed mono8"))
    assert np.array_equal(grey, mosaic)
    deep = cv2.imencode(".png", CHART.astype(np.uint16) << 4)[1].tobytes()
    assert np.array_equal(
        decode_image(camera.compressed(deep, "rgb16; png compressed bgr16")), CHART
    )


@pytest.mark.parametrize(("message", "words"), camera.malformed(np.tile(CHART, (4, 4, 1))))
def test_a_malformed_frame_is_named_and_nothing_is_printed(message, words, capfd):
    with pytest.raises(InputError, match=words):
        decode_image(message)
    assert capfd.readouterr().err == ""


@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    st.sampled_from([*camera.COLOUR_ENCODINGS, "mono8", "mono16"]),
    *[st.integers(0, 6)] * 2,
    st.integers(0, 50),
    st.sampled_from([1, 1.5, 3]),
)
def test_any_header_gives_its_own_size_or_our_error(encoding, width, height, step, planes):
    message = dataclasses.replace(
        camera.image(CHART),
        **{"encoding": encoding, "width": width, "height": height, "step": step},
        data=np.zeros(int(step * height * planes), np.uint8),
    )
    with contextlib.suppress(InputError):
        assert decode_image(message).shape[:2] == (height, width)


@pytest.mark.parametrize("form", ["16UC1", "32FC1", "16UC1 png", "32FC1 png"])
def test_every_form_of_depth_gives_metres(form):
    metres = np.array([[0.5, 1.25, 0.0], [2.0, 0.0, 0.75]])
    values, unit = decode_depth(camera.depth(metres, form, big=True, padding=2))
    assert np.nan_to_num(values * unit) == pytest.approx(metres, abs=1e-3)


def test_rvl_depth_is_refused_by_name():
    with pytest.raises(InputError, match="rvl"):
        decode_depth(camera.compressed(bytes(40), "16UC1; compressedDepth rvl"))


@pytest.mark.parametrize(
    "encoding",
    ["rgb8", "bgra8", "mono8", "mono16", "rgb16", "bayer_rggb8", "bayer_gbrg8", "yuv422"],
)
def test_cv_bridge_gives_the_same_pixels(encoding):
    pytest.importorskip("cv_bridge")
    message = camera.image(CHART, encoding, bits=12)
    assert np.array_equal(decode_image(message, "cv_bridge"), decode_image(message))
