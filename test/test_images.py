"""Pictures as cameras, phones and editors save them."""

import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image

from gabor_ica_detector.formats.images import image_paths, image_size, read_image, read_layers
from gabor_ica_detector.model.errors import InputError

COLOURS = np.array([[[255, 0, 0], [0, 255, 0], [0, 0, 255]], [[9, 80, 200]] * 3], np.uint8)
PIXELS = COLOURS.repeat(16, axis=0).repeat(16, axis=1)


def pillow(pixels):
    return Image.fromarray(pixels[..., ::-1])


@pytest.mark.parametrize("suffix", [".png", ".PNG", ".bmp", ".tif", ".ppm", ".gif"])
def test_lossless_formats_give_bgr(tmp_path, suffix):
    pillow(PIXELS).save(path := tmp_path / f"pièce 1{suffix}")
    assert np.array_equal(read_image(path), PIXELS)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif"])
@pytest.mark.parametrize(("orientation", "turns"), [(1, 0), (3, 2), (6, -1), (8, 1)])
def test_exif_rotation_is_applied(tmp_path, suffix, orientation, turns):
    exif = Image.Exif()
    exif[0x0112] = orientation
    pillow(PIXELS).save(path := tmp_path / f"photo{suffix}", exif=exif.tobytes())
    upright = np.rot90(PIXELS, turns)
    assert image_size(path) == upright.shape[1::-1]
    assert np.abs(read_image(path).astype(int) - upright)[8::16, 8::16].max() < 12


@pytest.mark.parametrize("bits", [10, 12, 16])
@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_sixteen_bit_pictures_keep_their_brightness(tmp_path, bits, channels, suffix):
    expected = np.dstack([PIXELS[..., 0]] * 3) if channels == 1 else PIXELS
    deep = np.dstack([expected.astype(np.uint16) << (bits - 8), np.full((32, 48), 65535, "u2")])
    cv2.imwrite(str(path := tmp_path / f"deep{suffix}"), deep[..., :channels])
    assert np.array_equal(read_image(path), expected)


def test_palette_transparency_is_alpha(tmp_path):
    image = Image.fromarray(np.array([[0, 1]], np.uint8))
    image.putpalette([1, 2, 3, 200, 100, 50])
    image.save(tmp_path / "palette.png", transparency=0)
    pixels, alpha = read_layers(tmp_path / "palette.png")
    assert pixels[0, 1].tolist() == [50, 100, 200]
    assert alpha.tolist() == [[0, 255]]


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_a_picture_that_is_cut_short_is_refused_in_silence(tmp_path, capfd, suffix):
    noise = np.random.default_rng(0).integers(0, 255, (64, 64, 3), np.uint8)
    (path := tmp_path / f"cut{suffix}").write_bytes(cv2.imencode(suffix, noise)[1][:2000])
    with pytest.raises(InputError, match=f"cut{suffix} is damaged"):
        read_image(path)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("side", [11_000, 100_000])
def test_too_many_pixels_are_refused_from_the_header(tmp_path, side):
    content = bytearray(cv2.imencode(".png", PIXELS)[1])
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    (tmp_path / "huge.png").write_bytes(content)
    with pytest.raises(InputError, match=r"huge\.png .* 120 megapixels"):
        read_image(tmp_path / "huge.png")


def test_listing_counts_as_people_do_and_skips_litter(tmp_path):
    for name in ("10.JPG", "2.jpeg", "._2.jpeg", ".DS_Store", "Thumbs.db", "a.txt", "b.HEIC"):
        (tmp_path / name).touch()
    assert [path.name for path in image_paths(tmp_path)] == ["2.jpeg", "10.JPG", "b.HEIC"]
    with pytest.raises(InputError, match="HEIC is not a picture in JPEG, PNG"):
        read_image(tmp_path / "b.HEIC")


@pytest.mark.parametrize("channels", [1, 3])
def test_a_hot_pixel_does_not_darken_a_picture(tmp_path, channels):
    expected = np.dstack([PIXELS[..., 0]] * 3) if channels == 1 else PIXELS.copy()
    deep = expected[..., :channels].astype(np.uint16) << 2
    deep[20, 30], expected[20, 30] = 40000, 255
    cv2.imwrite(str(path := tmp_path / "hot.png"), deep)
    assert np.array_equal(read_image(path), expected)


def test_a_stated_depth_holds_unless_the_file_states_its_own(tmp_path):
    deep = np.full((4, 4), 800, ">u2")
    cv2.imwrite(str(tmp_path / "dim.png"), deep.astype(np.uint16))
    (tmp_path / "dim.pgm").write_bytes(b"P5 4 4 4095\n" + deep.tobytes())
    for name in ("dim.png", "dim.pgm"):
        assert read_image(tmp_path / name, bit_depth=12)[0, 0, 0] == 50


def test_a_jpeg_too_short_for_the_size_that_it_claims_is_refused(tmp_path):
    content = cv2.imencode(".jpg", PIXELS)[1].tobytes()
    at = content.index(b"\xff\xc0") + 5
    (tmp_path / "a.jpg").write_bytes(
        content[:at] + struct.pack(">HH", 9000, 9000) + content[at + 4 :]
    )
    with pytest.raises(InputError, match="cannot hold 9000x9000 pixels"):
        read_image(tmp_path / "a.jpg")
    Image.new("L", (4000, 4000)).save(tmp_path / "blank.jpg", optimize=True, progressive=True)
    assert image_size(tmp_path / "blank.jpg") == (4000, 4000)
