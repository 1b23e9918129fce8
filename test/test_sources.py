"""One scene in every annotation format, and what is wrong with people's files."""

import base64
import json
import re
import unicodedata

import cv2
import numpy as np
import pytest
from labelled import BOX, CORNERS, LABEL, MASK, PIXELS, WRITERS, coco, labelme, voc, yolo
from PIL import Image
from pycocotools import mask as coco_mask

from gabor_ica_detector.formats.images import encode_image, write_image
from gabor_ica_detector.formats.sources import read_pictures
from gabor_ica_detector.kernels.threads import Workers
from gabor_ica_detector.model.errors import InputError
from gabor_ica_detector.teaching.views import collect_views


def only(source, **options):
    [picture] = read_pictures(source, **options)
    [note] = picture.annotations
    return note


@pytest.mark.parametrize("write", WRITERS)
@pytest.mark.parametrize("windows", [False, True])
def test_each_format_is_recognised_from_its_file_or_its_folder(tmp_path, write, windows):
    file = write(tmp_path / "mes données")
    for path in [*tmp_path.rglob("*")]:
        if path.is_dir():
            (path / ".DS_Store").write_bytes(b"\0\1")
        elif windows and path.suffix != ".PNG":
            path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    for source in (file, file.parent):
        [picture] = read_pictures(source)
        [note] = picture.annotations
        assert picture.in_scene and np.array_equal(picture.pixels, PIXELS)
        assert (note.label, note.box) == (LABEL, pytest.approx(BOX))
        assert note.mask is None if write is voc else np.array_equal(note.mask, MASK)


@pytest.mark.parametrize("write", WRITERS)
def test_a_missing_picture_is_named_with_its_file(tmp_path, write):
    file = write(tmp_path)
    picture = next(tmp_path.rglob("*.PNG"))
    picture.rename(picture.with_name("other.png"))
    with pytest.raises(InputError, match=r"\.(json|xml|txt) .*picture that is missing"):
        read_pictures(file)


@pytest.mark.parametrize(
    "written", ["C:\\Users\\me\\vue é.PNG", "/home/me/VUE É.png", "vue e\u0301.PNG"]
)
def test_paths_from_another_machine_are_found(tmp_path, written):
    assert only(coco(tmp_path, image={"file_name": written})).box == BOX


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("as_text", [False, True])
def test_run_lengths_equal_pycocotools(tmp_path, seed, as_text):
    blur = cv2.blur(np.random.default_rng(seed).random(MASK.shape), (9, 9))
    mask = (blur > 0.5 + 0.012 * seed).astype(np.uint8)
    encoded = coco_mask.encode(np.asfortranarray(mask))
    flat = np.r_[0, mask.T.ravel()]
    runs = np.diff(np.r_[0, np.flatnonzero(np.diff(flat)), mask.size]).tolist()
    counts = encoded["counts"].decode() if as_text else runs
    note = only(coco(tmp_path, bbox=None, segmentation={"size": [60, 80], "counts": counts}))
    x, y, width, height = coco_mask.toBbox(encoded)
    assert np.array_equal(note.mask, 255 * mask)
    assert note.box == (x, y, x + width, y + height)


def test_a_polygon_covers_the_pixels_whose_centres_it_holds(tmp_path):
    points = np.array(
        [[-5.21, 7.13], [70.37, 3.3], [30.6, 25.29], [90.1, 66.7], [12.43, 50.9]], "f4"
    )
    inside = [
        [cv2.pointPolygonTest(points, (x + 0.5, y + 0.5), False) > 0 for x in range(80)]
        for y in range(60)
    ]
    assert np.array_equal(
        only(coco(tmp_path, segmentation=[points.ravel().tolist()])).mask > 0, inside
    )


def test_coco_as_the_vgg_annotator_writes_it(tmp_path):
    flat = np.ravel(CORNERS).tolist()
    file = coco(tmp_path, image={"width": -1, "height": -1}, image_id="7", segmentation=flat)
    assert np.array_equal(only(file).mask, MASK)


def test_crowds_and_keypoints(tmp_path):
    note = only(coco(tmp_path, iscrowd=1, keypoints=[1, 2, 2, 25, 15, 2]))
    assert note.crowd and note.anchor == (25, 15)
    assert only(coco(tmp_path, keypoints=[1, 2, 2, 0, 0, 0])).anchor is None


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"bbox": [90, 5, 10, 10]}, "labels.json: the box of .* is outside vue é.PNG"),
        ({"bbox": [5, 5, 0, 10]}, "has no area"),
        ({"bbox": [5, 5, float("nan"), 10]}, "annotation 1"),
        ({"category_id": 99}, "category_id 99 is not listed"),
        ({"image": {"width": 160, "height": 120}}, "made for a picture of 160x120"),
        ({"segmentation": {"size": [6, 8], "counts": [40, 8]}}, "its mask is 8x6"),
    ],
)
def test_coco_that_does_not_fit_is_refused(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        read_pictures(coco(tmp_path, **changes))


def test_a_label_with_a_hidden_character_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"'nut\\x00' is not a label"):
        read_pictures(labelme(tmp_path, [mark("polygon", CORNERS, "nut\0")]))


def test_a_box_past_the_edge_is_kept_and_named(tmp_path, caplog):
    assert only(coco(tmp_path, bbox=[60, 5, 30, 10])).box == (60, 5, 90, 15)
    assert "vue é.PNG in" in caplog.text


@pytest.mark.parametrize(("size", "shape"), [((80, 60), (60, 80)), ((60, 80), (80, 60))])
def test_the_stated_size_tells_whether_the_tool_turned_the_photo(tmp_path, size, shape):
    file = coco(tmp_path, image={"file_name": "phone.jpg", "width": size[0], "height": size[1]})
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(PIXELS).save(tmp_path / "phone.jpg", exif=exif.tobytes())
    assert read_pictures(file)[0].pixels.shape[:2] == shape


def test_yolo_boxes_keypoints_and_names_that_look_like_other_things(tmp_path):
    line = "1 0.4375 0.4166667 0.375 0.5 0.5 0.5 2"
    note = only(yolo(tmp_path, line, "names: {0: x, 1: no}\nkpt_shape: [1, 3]"))
    assert (note.label, note.box, note.anchor) == ("no", pytest.approx(BOX), (40, 30))


def test_yolo_as_labelimg_writes_it(tmp_path, caplog):
    write_image(tmp_path / "a.png", PIXELS)
    write_image(tmp_path / "empty.png", PIXELS)
    (tmp_path / "a.txt").write_text("1 0.5 0.5 0.5 0.5\n")
    with pytest.raises(InputError, match=r"no data\.yaml or classes\.txt"):
        read_pictures(tmp_path)
    (tmp_path / "classes.txt").write_text("bolt\nhex nut\n")
    labelled, empty = read_pictures(tmp_path)
    assert (labelled.annotations[0].label, empty.annotations) == ("hex nut", ())
    assert "empty.png" in caplog.text


@pytest.mark.parametrize(
    "text", ["1.0e+00 5.0e-01 5.0e-01 5.0e-01 5.0e-01", "# class x y w h\n1 0.5 0.5 0.5 0.5"]
)
def test_yolo_as_scripts_write_it(tmp_path, text):
    yolo(tmp_path, text).unlink()
    (tmp_path / "classes.txt").write_text("bolt\nnut\n")
    assert (only(tmp_path).label, only(tmp_path).box) == ("nut", (20, 15, 60, 45))


@pytest.mark.parametrize(
    ("line", "message"),
    [("5 .5 .5 .1 .1", "no class 5"), ("1 30 20 10 10", "shares"), ("1 0,5 0,5 0,1 0,1", "0,5")],
)
def test_a_bad_yolo_line_is_named(tmp_path, line, message):
    with pytest.raises(InputError, match=f"line 2, .*{message}"):
        read_pictures(yolo(tmp_path, "\n" + line))


@pytest.mark.parametrize("write", [coco, labelme, voc])
def test_teaching_and_evaluation_take_different_parts(tmp_path, caplog, write):
    write(tmp_path / "train")
    write(tmp_path / "valid")
    assert [p.name for p in read_pictures(tmp_path)] == ["train/vue é.PNG"]
    assert [p.name for p in read_pictures(tmp_path, split="val")] == ["valid/vue é.PNG"]
    assert "not 'valid'" in caplog.text


def stems(source, split):
    return "".join(record.path.stem for record in read_pictures(source, split=split).records)


@pytest.mark.parametrize(
    ("lists", "taught", "scored"),
    [
        ({"train": "a", "val": "b", "trainval": "a b", "test": "c"}, "a", "b"),
        ({"trainval": "a b", "test": "c"}, "ab", "c"),
        ({"trainval": "a b c", "val": "b"}, "ac", "b"),
        ({"Train": "a.jpg day/b", "Validation": "c"}, "ab", "c"),
        ({"test": "c"}, "ab", "c"),
        ({"default": "a b c"}, "abc", "abc"),
    ],
)
def test_voc_parts_are_those_that_its_lists_name(tmp_path, lists, taught, scored):
    text = voc(tmp_path / "sample").read_bytes()
    root = tmp_path / "VOC"
    for folder in ("Annotations", "ImageSets/Main"):
        (root / folder).mkdir(parents=True)
    for name in "abc":
        write_image(root / f"JPEGImages/{name}.jpg", PIXELS)
        (root / f"Annotations/{name}.xml").write_bytes(text)
    for part, names in lists.items():
        (last := root / f"ImageSets/Main/{part}.txt").write_text(names.replace(" ", "\n"))
    for source in (root, root / "Annotations"):
        assert (stems(source, "train"), stems(source, "val")) == (taught, scored)
    assert stems(last, "train") == names.replace(" ", "")


@pytest.mark.parametrize(
    ("folders", "names", "text"),
    [
        (("obj_Train_data", "obj_Validation_data"), "obj.names", "nut"),
        (("train2017", "val2017"), "classes.txt", "nut"),
        (("one", "two"), "data.yaml", "Train: one\nValidation: two\nnames: [nut]"),
    ],
)
def test_yolo_parts_as_tools_name_them_and_beside_a_stray_picture(tmp_path, folders, names, text):
    for folder, name in zip(folders, "ab", strict=True):
        write_image(tmp_path / folder / f"{name}.png", PIXELS)
        (tmp_path / folder / f"{name}.txt").write_text("0 0.5 0.5 0.5 0.5")
    write_image(tmp_path / "preview.png", PIXELS)
    (tmp_path / names).write_text(text)
    assert (stems(tmp_path, "train"), stems(tmp_path, "val")) == ("a", "b")


@pytest.mark.parametrize(("written", "left"), [("21", 20), ("1", 0), ("0", 0), ("20.5", 20.5)])
def test_voc_counts_pixels_from_one_unless_it_plainly_does_not(tmp_path, written, left):
    file = voc(tmp_path)
    file.write_bytes(file.read_bytes().replace(b">21<", f">{written}<".encode()))
    assert only(file).box[::2] == (left, 50)


RUNS = {"size": [60, 80], "counts": coco_mask.encode(np.asfortranarray(MASK))["counts"].decode()}
CVAT = {"iscrowd": 1, "segmentation": RUNS, "attributes": {"occluded": False}}


@pytest.mark.parametrize(
    ("fields", "crowds", "crowd", "said"),
    [
        (CVAT, "auto", False, "^$"),
        (CVAT, "ignore", True, "1 of 1 objects are flagged iscrowd"),
        ({"iscrowd": True, "segmentation": RUNS}, "auto", False, "1 masks .* --crowds ignore"),
        ({"iscrowd": 1, "segmentation": RUNS}, "auto", True, "1 of 1 .* --crowds objects"),
        ({"iscrowd": 1, "segmentation": RUNS}, "objects", False, "^$"),
    ],
)
def test_iscrowd_means_what_its_exporter_means(tmp_path, caplog, fields, crowds, crowd, said):
    file = coco(tmp_path, **fields)
    note = only(file) if crowds == "auto" else only(file, crowds=crowds)
    assert note.crowd == crowd and np.array_equal(note.mask, MASK)
    assert re.search(said, caplog.text)


def rotated_boxes(folder):
    """A box of 40x10 about (40, 30), turned 30 degrees clockwise, as each tool writes it."""
    cvat = {"bbox": [20, 25, 40, 10], "segmentation": [], "attributes": {"rotation": 30.0}}
    yield coco(folder / "cvat", **cvat)
    for shape in (
        "<robndbox><cx>40</cx><cy>30</cy><w>40</w><h>10</h><angle>0.523599</angle></robndbox>",
        "<bndbox><xmin>20</xmin><ymin>25</ymin><xmax>60</xmax><ymax>35</ymax></bndbox><attributes>"
        "<attribute><name>rotation</name><value>30.0</value></attribute></attributes>",
    ):
        file = voc(folder / "voc")
        file.write_text(f"<annotation><object><name>lid</name>{shape}</object></annotation>")
        yield file
    corners = cv2.boxPoints(((40, 30), (40, 10), 30))
    yield labelme(folder / "labelme", [mark("oriented_rectangle", corners.tolist())])
    yield yolo(folder / "yolo", "1 " + " ".join(f"{x:.6f}" for x in (corners / (80, 60)).ravel()))


def test_a_rotated_box_is_read_with_its_turn(tmp_path):
    for file in rotated_boxes(tmp_path):
        note = only(file)
        assert note.box == pytest.approx((20.18, 15.67, 59.82, 44.33), abs=0.01), file
        assert (note.mask > 0).sum() == pytest.approx(400, abs=5) and not note.traced
        assert note.mask[38, 54] and not note.mask[21, 54]


def test_an_object_is_cut_out_within_its_rotated_box(tmp_path):
    file = coco(tmp_path, bbox=[12, 20, 56, 20], segmentation=[], attributes={"rotation": 45})
    pixels, part = np.full_like(PIXELS, 200), np.zeros_like(MASK)
    cv2.ellipse(part, ((40, 30), (54, 18), 45), 255, cv2.FILLED)
    pixels[part > 0] = pixels[6:22, 52:66] = 30, 30, 160  # and a neighbour in the upright box
    write_image(next(tmp_path.glob("*.PNG")), pixels)
    [view], _ = collect_views(read_pictures(file), set(), Workers(1))
    found = np.zeros_like(MASK)
    left, top = map(int, view.origin)
    found[top : top + view.shape[0], left : left + view.shape[1]] = view.mask
    assert (found & part).sum() / (found | part).sum() > 0.9 and not found[6:22, 52:66].any()


@pytest.mark.parametrize(
    ("folders", "taught", "scored"),
    [
        (["Train/nut", "val/bolt"], ["nut"], ["bolt"]),
        (["train/nut"], ["nut"], ["nut"]),
        (["train"], ["train"], ["train"]),
        (["car/side", "train/side"], ["car", "train"], ["car", "train"]),
    ],
)
def test_a_part_of_a_data_set_is_no_label(tmp_path, folders, taught, scored):
    for folder in folders:
        write_image(tmp_path / folder / "a.png", PIXELS)
    for split, labels in (("train", taught), ("val", scored)):
        assert [p.annotations[0].label for p in read_pictures(tmp_path, split=split)] == labels


@pytest.mark.parametrize("suffix", [".jpg", ".bmp"])
def test_a_mask_of_any_type_is_no_view(tmp_path, suffix):
    write_image(tmp_path / "nut/a.png", PIXELS)
    write_image(tmp_path / f"nut/a_mask{suffix}", MASK)
    assert np.array_equal(only(tmp_path).mask, MASK)


def test_yolo_parts_are_chosen_by_purpose_or_by_path(tmp_path):
    file = yolo(tmp_path)
    write_image(tmp_path / "valid/images/other.png", PIXELS)
    assert [p.name for p in read_pictures(file, split="val")] == ["valid/images/other.png"]
    assert only(tmp_path / "train", split="val").label == LABEL
    assert only(tmp_path / "train/images").label == LABEL


def mark(kind, points, label=LABEL, group=None, **more):
    return {"shape_type": kind, "points": points, "label": label, "group_id": group, **more}


def test_labelme_shapes(tmp_path, caplog):
    patch = base64.b64encode(encode_image(MASK[10:40, 20:50], ".png")).decode()
    shapes = [
        mark("rectangle", [[50, 40], [20, 10]], "backwards"),
        mark("circle", [[65, 45], [65, 55]], "round"),
        mark("point", [[66, 46]], "grip"),
        mark("polygon", [[0, 0], [4, 0], [4, 4], [0, 4]], "parted", 1),
        mark("polygon", [[8, 0], [12, 0], [12, 4], [8, 4]], "parted", 1),
        mark("point", [[30, 30]], "grip", 1),
        mark("mask", [[20, 10], [49, 39]], "painted", mask=patch),
        mark("line", [[0, 0], [5, 5]]),
    ]
    backwards, round_, parted, painted = read_pictures(labelme(tmp_path, shapes))[0].annotations
    assert (backwards.box, backwards.mask, backwards.anchor) == (BOX, None, None)
    assert round_.anchor == (66, 46) and (round_.mask > 0).sum() == pytest.approx(314, abs=4)
    assert (parted.box, (parted.mask > 0).sum(), parted.anchor) == ((0, 0, 12, 4), 32, (30, 30))
    assert painted.box == BOX and np.array_equal(painted.mask, MASK)
    assert "lines mark no object" in caplog.text


def test_a_labelme_point_in_two_boxes_is_refused(tmp_path):
    box = mark("rectangle", [[20, 10], [50, 40]])
    with pytest.raises(InputError, match="group id"):
        read_pictures(labelme(tmp_path, [box, box, mark("point", [[30, 30]])]))


def test_labelme_with_the_picture_inside(tmp_path):
    file, picture = labelme(tmp_path), tmp_path / "vue é.PNG"
    data = base64.b64encode(picture.read_bytes()).decode()
    file.write_text(json.dumps(json.loads(file.read_bytes()) | {"imageData": data}))
    picture.unlink()
    assert np.array_equal(read_pictures(tmp_path)[0].pixels, PIXELS)


def test_a_renamed_pair_is_not_matched_by_the_stale_name_inside(tmp_path, caplog):
    voc(tmp_path).rename(tmp_path / "new.xml")
    write_image(tmp_path / "new.png", PIXELS)
    assert [picture.name for picture in read_pictures(tmp_path)] == ["new.png"]
    assert "without Pascal VOC annotations" in caplog.text


def test_too_many_views_are_refused_for_teaching_but_not_for_scoring(tmp_path, monkeypatch):
    monkeypatch.setattr("gabor_ica_detector.formats.sources.MAX_VIEWS", 0)
    write_image(tmp_path / "objects/nut/a.png", PIXELS)
    for source in (coco(tmp_path), tmp_path / "objects"):
        assert len(read_pictures(source, masks=False)) == 1
        with pytest.raises(InputError, match="limit of 0 views"):
            read_pictures(source)


def test_stray_text_files_do_not_make_a_folder_yolo(tmp_path):
    write_image(tmp_path / "objects/nut/a.png", PIXELS)
    for folder in (voc(tmp_path / "voc").parent, tmp_path / "objects"):
        (folder / "classes.txt").write_text("nut\n")
        (folder / "camera.txt").write_text("600 0 320\n0 600 240\n0 0 1\n")
    assert (only(tmp_path / "voc").label, only(tmp_path / "objects").label) == (LABEL, "nut")


def test_two_kinds_in_one_folder_are_not_guessed_between(tmp_path):
    coco(tmp_path)
    voc(tmp_path)
    with pytest.raises(InputError, match=r"COCO .* and Pascal VOC"):
        read_pictures(tmp_path)


def test_folders_of_cut_outs_masks_and_crops(tmp_path, caplog):
    folder = tmp_path / unicodedata.normalize("NFD", LABEL)
    write_image(folder / "1.png", np.dstack([PIXELS, MASK]))
    write_image(folder / "2.JPG", PIXELS)
    write_image(folder / "2_mask.PNG", MASK // 255)
    write_image(folder / "more/dust_mask.png", np.dstack([PIXELS, np.full_like(MASK, 255)]))
    (folder / "2_anchor.txt").write_text("25.5, 12\n")
    (folder / "notes.txt").write_text("taken on the bench")
    write_image(tmp_path / "loose.png", PIXELS)
    pictures = read_pictures(tmp_path)
    cut_out, masked, crop = (picture.annotations[0] for picture in pictures)
    assert len(pictures) == 3 and not pictures[0].in_scene and "loose.png" in caplog.text
    for note in (cut_out, masked):
        assert (note.label, note.box) == (LABEL, BOX) and np.array_equal(note.mask, MASK)
    assert (masked.anchor, crop.mask, crop.box) == ((25.5, 12), None, (0, 0, 80, 60))


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "has no pictures"),
        ({"a.png": PIXELS}, "pictures but no labels"),
        ({"train/a.png": PIXELS, "valid/b.png": PIXELS}, "train has pictures but no labels"),
        ({"images/a.png": PIXELS}, "has a folder images, but no COCO, YOLO"),
        ({"x/a.png": PIXELS, "x/a_mask.png": MASK[:30]}, "a_mask.png is 80x30, but .* is 80x60"),
        ({"x/a.png": PIXELS, "x/a_mask.png": 0 * MASK}, "a_mask.png shows nothing"),
        ({"x/a.png": PIXELS, "x/b_mask.png": MASK}, "b_mask.png belongs to a picture"),
    ],
)
def test_bad_folders_are_refused(tmp_path, files, message):
    for name, pixels in files.items():
        write_image(tmp_path / name, pixels)
    with pytest.raises(InputError, match=message):
        list(read_pictures(tmp_path))
