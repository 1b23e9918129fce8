import contextlib
import dataclasses
import gzip
import struct

import camera_messages as camera
import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gabor_ica_detector.model.errors import InputError
from gabor_ica_detector.stream.intake import Intake
from gabor_ica_detector.stream.pixels import decode_depth, decode_image
from gabor_ica_detector.stream.settings import StreamSettings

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


def ten_bit_scene():
    return np.random.default_rng(0).integers(40, 900, (120, 160)).astype(np.uint16)


def mono16(pixels, seconds=1.0):
    return camera.raw(pixels, *pixels.shape[::-1], "mono16", seconds)


@pytest.mark.parametrize(
    ("where", "level"),
    [(np.s_[7, 9], 65535), (np.s_[:9:3, 9], 30000), (np.s_[:, 9], 65535), (np.s_[:20, :20], 4095)],
    ids=["hot pixel", "warm pixels", "stuck column", "glint"],
)
def test_a_few_bright_pixels_leave_the_others_as_they_were(where, level):
    pixels = ten_bit_scene()
    expected = (pixels >> 2).astype(np.uint8)
    pixels[where], expected[where] = level, 255
    assert np.array_equal(decode_image(mono16(pixels)), expected)


def test_a_small_bright_object_in_a_large_dark_frame_is_not_clipped():
    pixels = np.full((1080, 1920), 90, np.uint16)
    pixels[:24, :24] = 3200
    assert decode_image(mono16(pixels))[0, 0] == 200


def streamed(frames, **settings):
    """The level at which a stream shows each frame's last pixel."""
    intake, settings = Intake(), StreamSettings(**settings)
    messages = (mono16(frame, 1 + n / 30) for n, frame in enumerate(frames))
    return [int(intake.admit(message, settings).pixels[-1, -1]) for message in messages]


def test_a_stream_holds_its_depth_until_the_change_lasts():
    plain = ten_bit_scene()
    plain[-1, -1] = 800
    glint = plain.copy()
    glint[:40, :40] = np.linspace(1000, 4000, 40)
    assert streamed([plain, glint] * 40) == [200] * 80
    assert streamed([glint, plain] * 40) == [50] * 80
    assert streamed([plain] + [glint] * 40)[-1] == 50
    assert streamed([glint] + [plain] * 100)[-1] == 200


def test_a_stream_that_starts_in_the_dark_is_not_washed_out():
    assert streamed([np.full((8, 8), level, np.uint16) for level in (20, 3200)]) == [20, 200]


def test_a_stated_depth_is_used_whatever_the_frames_hold():
    frames = [np.full((8, 8), level, np.uint16) for level in (160, 3200, 9000)]
    assert streamed(frames, bit_depth=12) == [10, 200, 255]


def padded(message, luma_rows, chroma_rows, tail=0):
    rows = message.data.reshape(-1, message.step)
    planes = zip(np.split(rows, [message.height]), (luma_rows, chroma_rows), strict=True)
    data = [np.pad(plane, ((0, count - len(plane)), (0, 0))).ravel() for plane, count in planes]
    return dataclasses.replace(message, data=np.concatenate([*data, np.zeros(tail, np.uint8)]))


@pytest.mark.parametrize(
    ("encoding", "padding"),
    [
        ("nv12", (1088, 544)),
        ("nv21", (1088, 540)),
        ("nv12", (1152, 576)),
        ("nv12", (1080, 540, 2560)),
        ("nv12", (1080, 540, 64)),
        ("nv24", (1088, 2176)),
    ],
)
def test_planes_padded_to_more_rows_give_the_same_colours(encoding, padding):
    message = camera.image(cv2.resize(CHART, (1920, 1080)), encoding)
    assert np.array_equal(decode_image(padded(message, *padding)), decode_image(message))


def test_planes_padded_in_an_unknown_way_are_refused():
    with pytest.raises(InputError, match="planes are padded"):
        decode_image(padded(camera.image(CHART, "nv12"), 38, 19))


def zstd(image):
    """As `zstd_image_transport` packs an image."""
    name = image.encoding.encode()
    header = struct.pack("<IIBII", image.height, image.width, 0, image.step, len(name))
    return camera.compressed(header + name + gzip.compress(image.data.tobytes()), "zstd")


def test_the_zstd_transport_gives_the_raw_pixels_or_our_error():
    message = zstd(camera.image(CHART, "rgb8"))
    assert np.array_equal(decode_image(message), CHART)
    values, unit = decode_depth(zstd(camera.depth(np.full((2, 2), 0.5), "16UC1")))
    assert values * unit == pytest.approx(0.5)
    for length in (5, -5):
        with pytest.raises(InputError, match="zstd image is damaged"):
            decode_image(dataclasses.replace(message, data=message.data[:length]))
