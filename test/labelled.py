"""One small scene, written in each annotation format and as a library."""

import json

import numpy as np

from gabor_ica_detector.formats.images import write_image
from gabor_ica_detector.formats.library import Library
from gabor_ica_detector.model.settings import TeachSettings
from gabor_ica_detector.model.view import Backdrop, View

LABEL, NAME = "écrou M8", "vue é.PNG"
BOX = (20, 10, 50, 40)
CORNERS = [[20, 10], [50, 10], [50, 20], [30, 20], [30, 40], [20, 40]]
PIXELS = np.random.default_rng(0).integers(0, 255, (60, 80, 3), np.uint8)
MASK = np.zeros((60, 80), np.uint8)
MASK[10:20, 20:50] = MASK[10:40, 20:30] = 255


def _write(folder, name, text, picture=NAME):
    write_image(folder / picture, PIXELS)
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


def coco(folder, image=None, **note):
    outline = [np.ravel(CORNERS).tolist()]
    usual = {"id": 1, "image_id": 7, "category_id": 3, "bbox": [20, 10, 30, 30]}
    document = {
        "images": [{"id": 7, "file_name": NAME, "width": 80, "height": 60} | (image or {})],
        "categories": [{"id": 3, "name": LABEL, "keypoints": ["tip", "anchor"]}],
        "annotations": [usual | {"segmentation": outline} | note],
    }
    return _write(folder, "labels.json", json.dumps(document, indent=1, ensure_ascii=False))


def labelme(folder, shapes=None):
    document = {
        "shapes": shapes or [{"label": LABEL, "points": CORNERS, "shape_type": "polygon"}],
        "imagePath": f"..\\photos\\{NAME}",
        "imageWidth": 80,
        "imageHeight": 60,
    }
    return _write(folder, "vue é.json", json.dumps(document, indent=1, ensure_ascii=False))


def voc(folder):
    text = f"""<annotation>
  <filename>{NAME}</filename>
  <size><width>80</width><height>60</height></size>
  <object>
    <name>{LABEL}</name>
    <part><name>thread</name><bndbox><xmin>1</xmin></bndbox></part>
    <bndbox><xmin>21</xmin><ymin>11</ymin><xmax>50</xmax><ymax>40.0</ymax></bndbox>
  </object>
</annotation>
"""
    return _write(folder, "vue é.xml", text)


def yolo(folder, line=None, names=f"names: [bolt, {LABEL}]"):
    line = line or "1 " + " ".join(map(str, np.divide(CORNERS, (80, 60)).ravel()))
    picture = f"train/images/{NAME}"
    _write(folder, "train/labels/vue é.txt", line + "\n", picture)
    parts = "train: ../train/images\nval: ../valid/images\ntest: ../test/images\n"
    return _write(folder, "data.yaml", f"{parts}{names}\n", picture)


WRITERS = [coco, labelme, voc, yolo]


def write_coco(folder, pictures, names=None, rename=None):
    """Write pictures and their boxes, with ids that follow no usual order."""
    labels = sorted({note.label for picture in pictures for note in picture.annotations})
    document = {
        "images": [],
        "annotations": [],
        "categories": [
            {"id": 9 - n, "name": (rename or {}).get(name, name)} for n, name in enumerate(labels)
        ],
    }
    for index, picture in enumerate(pictures):
        name = names[index] if names else f"{picture.name}.png"
        write_image(folder / name, picture.pixels)
        document["images"].append({"id": 100 - index, "file_name": name})
        for note in picture.annotations:
            x0, y0, x1, y1 = note.box
            entry = {"image_id": 100 - index, "category_id": 9 - labels.index(note.label)}
            entry |= {"bbox": [x0, y0, x1 - x0, y1 - y0], "area": 1, "iscrowd": 0}
            document["annotations"].append(entry | {"id": len(document["annotations"]) + 1})
    (folder / "truth.json").write_text(json.dumps(document))
    return folder / "truth.json"


def small_library():
    """A library that uses every field, and that no method could run."""
    views = (
        View(LABEL, "a", PIXELS, MASK, BOX, (25.5, 1 / 3), False, "table", (4, 5), 0.5),
        View("../<b>", "b", PIXELS[:9, :7], PIXELS[:9, :7, 0], (0, 0, 7, 9)),
    )
    arrays = {
        "propose/weights": np.arange(6, dtype=np.float32).reshape(2, 3).T,
        "count": np.array(3),
        "none": np.zeros((0, 4), bool),
    }
    settings = TeachSettings(label_sizes={LABEL: (30.0, 90.0)}, options={"gabor.sigma": 1.5})
    backdrops = (Backdrop("table", PIXELS, 0.5, (BOX,), (LABEL,)),)
    return Library(settings, views, backdrops, arrays, {"gabor": "ours"}, ("a note",), 3)
