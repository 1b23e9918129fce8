"""Both published methods as users meet them, and every plugin in every method."""

import functools
import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
from camera_messages import image
from numba.core.dispatcher import Dispatcher

import gabor_ica_detector as gid
from gabor_ica_detector.cli.main import main
from gabor_ica_detector.compressors.pca import Pca
from gabor_ica_detector.demo.parts import draw_parts
from gabor_ica_detector.geometry.boxes import iou
from gabor_ica_detector.kernels import filters
from gabor_ica_detector.kernels.threads import Workers
from gabor_ica_detector.learning import neighbours
from gabor_ica_detector.methods import describe_library, levels, ranking
from gabor_ica_detector.methods.adaptive_sampling import star, support
from gabor_ica_detector.methods.adaptive_sampling.distances import distance_map
from gabor_ica_detector.methods.two_step import areas, colours, filling, laterals
from gabor_ica_detector.model.errors import SettingError
from gabor_ica_detector.plugins.registry import Plugin, discover
from gabor_ica_detector.teaching.scenes import HELD_OUT, Composer

PAPERS = "adaptive-sampling", "two-step"
QUICK = {
    "cascade": {},
    "adaptive-sampling": {"size": 20, "scales": 3, "angles": (0,), "components": 12},
    "two-step": {"areas": 10},
}
PLACED = (
    ("board", 30, 40, 130),
    ("bracket", 230, 30, 110),
    ("gear", 380, 60, 90),
    ("gear", 90, 230, 64),
)


@pytest.fixture(scope="module")
def taught(objects_folder):
    @functools.cache
    def taught(method, transform="", compressor="", effort=0.02, threads=2, **options):
        options = {f"{method}.{name}": value for name, value in options.items()}
        chosen = {"method": method, "transform": transform, "compressor": compressor}
        return gid.teach(
            objects_folder, **chosen, options=options, effort=effort, max_angle=20, threads=threads
        )

    return taught


@pytest.fixture(scope="module")
def scene():
    """Upright parts on a blotchy table, and their labels and boxes."""
    blotches = np.random.default_rng(0).integers(190, 240, (12, 16, 1), np.uint8).repeat(3, 2)
    frame, truth = cv2.resize(blotches, (512, 352), interpolation=cv2.INTER_CUBIC), []
    for label, x, y, side in PLACED:
        part = cv2.resize(draw_parts()[label], (side, side), interpolation=cv2.INTER_AREA)
        np.copyto(frame[y : y + side, x : x + side], part[..., :3], where=part[..., 3:] > 127)
        left, top, width, height = cv2.boundingRect(part[..., 3] >> 7)
        truth.append((label, (x + left, y + top, x + left + width, y + top + height)))
    return frame, truth


def hits(found, truth):
    """Whether each detection is right about each object."""
    boxes = np.reshape([entry.box for entry in found], (-1, 4))
    named = [[entry.label == label for label, _ in truth] for entry in found]
    return (iou(boxes, np.array([box for _, box in truth])) > 0.5) & np.reshape(
        named, (-1, len(truth))
    ).astype(bool)


@pytest.mark.parametrize("method", PAPERS)
def test_the_default_threshold_gives_the_objects_first_and_little_else(taught, scene, method):
    detector = gid.Detector(taught(method, effort=0.2))
    found = detector.detect(scene[0])
    assert hits(found[: len(PLACED)], scene[1]).any(axis=0).all()
    others = [entry.score for entry in found[len(PLACED) :]]
    assert len(others) <= 1 and sum(others) < 0.7  # two-step may half believe in a fragment
    assert detector.detect(np.full_like(scene[0], 200)) == []


@pytest.mark.parametrize("method", PAPERS)
def test_scores_are_chances_on_scenes_that_teaching_never_saw(taught, method):
    library = taught(method, effort=0.2)
    composer, scores, right = Composer(library, Workers(1)), [], []
    detector = gid.Detector(library, min_score=0.05, min_size=40)
    for number in range(HELD_OUT + 9000, HELD_OUT + 9025):
        scene = composer.scene(number, ranking.LAYOUT, ranking.STRAIN)
        names = [library.labels[view] for view in scene.views]  # each label has one view
        found = detector.detect(scene.pixels)
        truth = list(zip(names, scene.boxes.clip(0, ranking.LAYOUT.side), strict=True))
        scores += [entry.score for entry in found]
        right += hits(found, truth).any(axis=1).tolist()
    scores, right = np.array(scores), np.array(right)
    for part in scores < 0.5, scores >= 0.5:
        assert part.sum() > 10
        assert right[part].mean() == pytest.approx(scores[part].mean(), abs=0.2)


@pytest.mark.parametrize("method", PAPERS)
def test_the_command_line_and_the_node_give_what_the_api_gives(
    taught, scene, method, tmp_path, capsys
):
    library, path = taught(method, effort=0.2), tmp_path / "parts.gica"
    library.save(path)
    cv2.imwrite(str(tmp_path / "frame.png"), scene[0])
    expected = [entry.box for entry in gid.Detector(library).detect(scene[0])]
    assert main(["detect", str(path), str(tmp_path / "frame.png")]) == 0
    printed = json.loads(capsys.readouterr().out)["detections"]
    np.testing.assert_allclose([entry["box"] for entry in printed], expected, atol=0.01)

    pytest.importorskip("rclpy")
    from gabor_ica_detector.ros.live import LiveNode

    with LiveNode(path) as node:
        found = node.on_image(image(scene[0])).detections
    np.testing.assert_allclose([entry.box for entry in found], expected, atol=0.01)


@pytest.mark.parametrize("method", PAPERS)
def test_threads_and_thresholds_change_no_result(taught, scene, method):
    library, alone = taught(method), taught(method, threads=1)
    for name, array in library.arrays.items():
        np.testing.assert_array_equal(array, alone.arrays[name], name)
    detector = gid.Detector(library, min_score=0)
    found = detector.detect(scene[0])
    assert detector.with_settings(threads=3).detect(scene[0]) == found
    assert detector.with_settings(min_score=found[2].score).detect(scene[0]) == found[:3]


@pytest.mark.parametrize("method", PAPERS)
def test_any_frame_is_taken_without_compiling_again(taught, scene, method):
    def compiled():
        modules = filters, neighbours, levels, star, support, areas, colours, filling, laterals
        values = [value for module in modules for value in vars(module).values()]
        return sum(len(value.signatures) for value in values if isinstance(value, Dispatcher))

    detector, frame = gid.Detector(taught(method), min_score=0), scene[0].copy()
    before, frame.flags.writeable = compiled(), False
    for odd in frame[:1, :1], frame[:13, :211], frame[:97, :3], frame[::-2, ::2], frame[..., 0]:
        for entry in detector.detect(odd):
            assert 0 <= entry.score <= 1
            assert 0 <= entry.box[0] < entry.box[2] <= odd.shape[1]
    assert compiled() == before


@pytest.mark.parametrize("method", PAPERS)
def test_sizes_are_honoured(taught, scene, method):
    detector = gid.Detector(taught(method, effort=0.2), label_sizes={"gear": (40, 70)})
    found = detector.detect(scene[0])
    assert hits(found, scene[1]).any(axis=0)[[0, 1, 3]].all()
    assert max(entry.size for entry in found if entry.label == "gear") < 73
    large = cv2.resize(scene[0], None, fx=3, fy=3, interpolation=cv2.INTER_LINEAR)
    found = gid.Detector(detector.library, min_size=120, min_score=0.1).detect(large)
    assert hits(found, [(label, np.multiply(box, 3)) for label, box in scene[1]]).any(axis=0).all()


def test_sizes_tell_apart_two_labels_that_look_the_same(scene):
    gear = draw_parts()["gear"]
    note = gid.Annotation("", (0, 0, *gear.shape[:2]), (gear[..., 3] >> 7) * np.uint8(255))
    sizes = {"small": (45, 70), "large": (75, 110)}
    pictures = [
        gid.Picture(label, gear[..., :3], (replace(note, label=label),), False) for label in sizes
    ]
    library = gid.teach(pictures, method="adaptive-sampling", label_sizes=sizes, effort=0.02)
    found = gid.Detector(library, min_score=0).detect(scene[0])
    on = iou(np.array([box for _, box in scene[1][2:]]), np.array([one.box for one in found]))
    assert [found[np.flatnonzero(row > 0.5)[0]].label for row in on] == ["large", "small"]


@pytest.mark.parametrize(
    "options",
    [
        {"selection": "minima", "neighbours": 1, "subspaces": "shared"},
        {"classifier": "perceptron", "subspaces": "shared", "filling": False},
        {"classifier": "perceptron", "side": 15, "smoothing": 0},
    ],
)
def test_each_variant_of_two_step_finds_objects_in_its_own_way(taught, scene, options):
    found, usual = (
        gid.Detector(taught("two-step", effort=0.2, **chosen), min_score=0).detect(scene[0])
        for chosen in (options, {})
    )
    assert found != usual
    assert hits(found[:20], scene[1]).any(axis=0).sum() >= (
        2 if options.get("filling", True) else 1
    )


def test_entries_take_their_contrast_from_the_background(taught, tmp_path):
    cv2.imwrite(str(tmp_path / "paper.png"), np.full((64, 64), 255, np.uint8))
    plain = taught("adaptive-sampling")
    on_white = gid.teach(None, base=plain, background=tmp_path)
    boards = plain.arrays["catalogue/labels"] == 0  # which are dark
    before, after = (one.arrays["catalogue/strengths"][boards].mean() for one in (plain, on_white))
    assert after > 1.1 * before


def test_the_dense_search_finds_what_the_quick_one_does(taught, scene):
    quick = taught("adaptive-sampling", effort=0.2)
    assert len(quick.arrays["prototypes/codes"]) == len(quick.arrays["entries/codes"])
    options = {"adaptive-sampling.stride": 1}
    settings = replace(quick.settings, options=quick.settings.options | options)
    dense = gid.Detector(replace(quick, settings=settings)).detect(scene[0])
    assert hits(dense, scene[1]).any(axis=0).all()


@pytest.mark.parametrize("method", ["cascade", *PAPERS])
def test_swapping_any_plugin_changes_what_is_computed(taught, scene, method):
    pairs = ("gabor", "ica"), ("gabor", "pca"), ("gaussian-derivative", "ica"), ("fourier", "ica")
    libraries = [taught(method, *pair, **QUICK[method]) for pair in pairs]
    results = [gid.Detector(library, min_score=0).detect(scene[0]) for library in libraries]
    assert len({tuple(entry.score for entry in found) for found in results}) == len(pairs)
    for found in results:
        assert hits(found[:20], scene[1]).any(axis=0).sum() >= 2


class Slopes:
    def apply(self, state, grey):
        return np.dstack([abs(cv2.blur(slope, (3, 3))) for slope in np.gradient(grey)])


class Squashed:
    def fit(self, samples, components, seed):
        return Pca(whiten=True).fit(samples, components, seed)

    def apply(self, state, samples):
        return np.arcsinh(samples @ state["weights"] + state["bias"])


@pytest.mark.parametrize("method", ["cascade", *PAPERS])
def test_plugins_that_do_their_own_work_run_in_every_method(taught, scene, method, monkeypatch):
    registry = discover()
    registry.add(Plugin("transform", "slopes", "tests", Slopes))
    registry.add(Plugin("compressor", "squashed", "tests", Squashed))
    monkeypatch.setattr("gabor_ica_detector.methods.discover", lambda: registry)
    library = taught(method, "slopes", "squashed", **QUICK[method])
    detector = gid.Detector(library, min_score=0)
    assert hits(detector.detect(scene[0])[:20], scene[1]).any(axis=0).sum() >= 2
    assert detector.detect(scene[0][:1, :1]) == []
    assert describe_library(library)


@pytest.mark.parametrize(
    ("method", "option"), [(PAPERS[0], "gabor.orientations"), (PAPERS[1], "two-step.side")]
)
def test_arrays_that_do_not_fit_the_settings_are_refused(taught, method, option):
    library = taught(method)
    settings = replace(library.settings, options=library.settings.options | {option: 8})
    with pytest.raises(gid.DetectorError, match=r"not (the 136|\(16)"):
        gid.Detector(replace(library, settings=settings))


@pytest.mark.parametrize("method", PAPERS)
def test_one_object_can_be_left_and_what_was_learned_drawn(taught, scene, method):
    library = gid.teach(None, base=taught(method), remove=["board", "bracket"])
    assert hits(gid.Detector(library, min_score=0).detect(scene[0])[:1], scene[1]).any()
    for picture in describe_library(library).values():
        assert (picture.dtype, picture.shape[2]) == (np.uint8, 3)
        assert picture.std() > 5


def test_the_distance_map_is_lowest_at_the_objects(taught, scene, tmp_path):
    library, (frame, truth) = taught("adaptive-sampling"), scene
    distances, labels = mapped = distance_map(library, frame, relative=True)
    assert (labels[0] == -1).all()
    assert np.isinf(distances[labels < 0]).all()
    for label, (x0, y0, x1, y1) in truth:
        middle = np.s_[
            (y0 + y1) // 2 - 3 : (y0 + y1) // 2 + 4, (x0 + x1) // 2 - 3 : (x0 + x1) // 2 + 4
        ]
        assert distances[middle].min() < np.percentile(distances[labels >= 0], 2)
        assert library.labels[labels[middle].flat[distances[middle].argmin()]] == label

    files = [tmp_path / name for name in ("parts.gica", "frame.png", "map.png")]
    library.save(files[0])
    cv2.imwrite(str(files[1]), frame)
    assert main(["distances", *map(str, files[:2]), "--relative", "-o", str(files[2])]) == 0
    np.testing.assert_array_equal(cv2.imread(str(files[2]), 0), mapped.picture())
    with pytest.raises(SettingError, match="not two-step"):
        distance_map(taught("two-step"), frame)
