"""evaluate, as a table, as JSON and as a page."""

import json
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest
from labelled import write_coco
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from gabor_ica_detector import Annotation, Library, Picture
from gabor_ica_detector.evaluation.leakage import TaughtPictures
from gabor_ica_detector.kernels.threads import Workers
from gabor_ica_detector.teaching.views import collect_views

ODD = '<b>&"'


def test_figures_equal_those_of_pycocotools_on_the_results_of_detect(
    gabor_ica, library_path, frames, tmp_path
):
    truth, results = write_coco(tmp_path, frames[:4]), tmp_path / "results.json"
    figures = json.loads(gabor_ica("evaluate", library_path, truth, "--json").out)
    gabor_ica("detect", library_path, truth, "--min-score", 0.01, "-o", results)
    coco = COCO(truth)
    coco.dataset["info"] = {}
    run = COCOeval(coco, coco.loadRes(str(results)), "bbox")
    run.evaluate()
    run.accumulate()
    run.summarize()
    assert figures["ap50"] > 0.5 and (figures["frames"], figures["objects"]) == (4, 12)
    assert [figures["ap"], figures["ap50"]] == pytest.approx(run.stats[:2], abs=1e-9)


def test_the_labels_in_a_folder_are_not_written_over(gabor_ica, library_path, frames, tmp_path):
    before = (truth := write_coco(tmp_path, frames[:1])).read_bytes()
    done = gabor_ica("evaluate", library_path, tmp_path, "--json", truth)
    assert done.status == 2 and "overwritten" in done.err and truth.read_bytes() == before


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.texts, self.tags = [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data)


def test_the_page_shows_confusions_and_keeps_labels_as_text(
    gabor_ica, library_path, frames, tmp_path
):
    truth, file = write_coco(tmp_path, frames[:2], rename={"gear": ODD}), tmp_path / "report.html"
    done = gabor_ica("evaluate", library_path, truth, "--html", file)
    assert [ODD, "2", "0.0", "0.0", "-", "0.0", "2", "0", "-"] in map(
        str.split, done.out.splitlines()
    )
    assert f"the library lacks count as missed: {ODD}" in done.err
    page = Page(file.read_text(encoding="utf-8"))
    assert ODD not in file.read_text(encoding="utf-8")
    assert [ODD, "gear", "2"] in [page.texts[n : n + 3] for n in range(len(page.texts))]
    images = [attributes for tag, attributes in page.tags if tag == "img"]
    assert sum(ODD in image["alt"] for image in images) == 4
    assert all(image["src"].startswith("data:image/jpeg") for image in images)
    assert sum(tag == "svg" for tag, _ in page.tags) == 5 and "reliability" in file.read_text()


def test_taught_pictures_are_told(gabor_ica, library_path, objects_folder, frames, tmp_path):
    done = gabor_ica("evaluate", library_path, objects_folder)
    assert "3 of the 3 pictures were taught" in done.err and "were taught" in done.out
    done = gabor_ica("evaluate", library_path, write_coco(tmp_path, frames[:1]), "--json")
    assert json.loads(done.out)["taught_frames"] == 0 and not done.err


@pytest.mark.parametrize("box", [(20.5, 30, 90, 80), (33, 21, 420, 399)])
def test_a_taught_frame_is_known_by_its_pixels_and_not_by_its_name(frames, box):
    pixels = frames[0].pixels
    frame = Picture("day/a.png", pixels, (Annotation("part", box, np.ones(pixels.shape[:2])),))
    taught = TaughtPictures(collect_views([frame], set(), Workers(1))[0])
    assert replace(frame, name="b.png") in taught and Picture("a.png", pixels) in taught
    noise = np.random.default_rng(0).integers(0, 8, pixels.shape, np.uint8)
    assert replace(frame, pixels=pixels ^ noise) not in taught


def test_every_command_that_reads_labels_is_told_what_crowds_are(
    gabor_ica, library_path, frames, tmp_path
):
    truth = write_coco(tmp_path, frames[:1])
    truth.write_text(truth.read_text().replace('"iscrowd": 0', '"iscrowd": 1'))
    for command in (
        ["teach", truth, "-o", tmp_path / "new.gica", "--effort", 0.02],
        ["evaluate", library_path, truth],
        ["replay", library_path, tmp_path, "--expect", truth],
    ):
        assert "3 of 3 objects are flagged iscrowd" in gabor_ica(*command).err
        done = gabor_ica(*command, "--crowds", "objects")
        assert done.status == 0 and "iscrowd" not in done.err


def test_every_command_that_reads_pictures_is_told_their_depth(
    gabor_ica, library_path, frames, tmp_path
):
    deep = replace(frames[0], pixels=frames[0].pixels.astype(np.uint16))
    truth, path = write_coco(tmp_path, [deep]), tmp_path / "new.gica"
    for depth, count in ((0, 3), (16, 0)):  # The high byte is black.
        done = gabor_ica("detect", library_path, truth, "--bit-depth", depth)
        assert len(done.lines[0]["detections"]) == count
        done = gabor_ica("evaluate", library_path, truth, "--json", "--bit-depth", depth)
        assert json.loads(done.out)["missed"] == 3 - count
    gabor_ica("teach", truth, "-o", path, "--effort", 0.02, "--bit-depth", 9)
    assert np.array_equal(Library.load(path).backdrops[0].image, frames[0].pixels // 2)
