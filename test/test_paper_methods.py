"""Both published methods as users meet them, and every plugin in every method."""

import functools
import json
from dataclasses import replace
from itertools import product

import cv2
import numpy as np
import pytest
from camera_messages import image
from numba.core.dispatcher import Dispatcher
from shapes import cut_out

import gabor_ica_detector as gid
from gabor_ica_detector.cli.main import main
from gabor_ica_detector.compressors.pca import Pca
from gabor_ica_detector.demo.parts import draw_parts
from gabor_ica_detector.geometry.boxes import iou
from gabor_ica_detector.kernels import filters
from gabor_ica_detector.kernels.threads import Workers
from gabor_ica_detector.learning import neighbours
from gabor_ica_detector.methods import describe_library, ranking, transform_runner
from gabor_ica_detector.methods.adaptive_sampling import star, verification
from gabor_ica_detector.methods.adaptive_sampling.distances import distance_map
from gabor_ica_detector.methods.two_step import areas, back_projection, colours, laterals
from gabor_ica_detector.model.errors import SettingError
from gabor_ica_detector.plugins import FeatureExtractor
from gabor_ica_detector.plugins.registry import Plugin, discover
from gabor_ica_detector.teaching.scenes import HELD_OUT, Composer
from gabor_ica_detector.testing import MethodConformance

PAPERS = "adaptive-sampling", "two-step"
QUICK = {
    "cascade": {},
    "adaptive-sampling": {"angles": (0,)},
    "two-step": {"areas": 10},
}
PLACED = (
    ("board", 30, 40, 130),
    ("bracket", 230, 30, 110),
    ("gear", 380, 60, 90),
    ("gear", 90, 230, 64),
)


def one_colour_parts():
    """Parts that only their shapes tell apart."""
    return {
        label: np.dstack([np.full_like(part[..., :3], (150, 70, 40)), part[..., 3]])
        for label, part in draw_parts().items()
    }


@pytest.fixture(scope="module")
def taught():
    @functools.cache
    def taught(
        method, transform="", compressor="", effort=0.02, threads=2, parts=draw_parts, **options
    ):
        options = {f"{method}.{name}": value for name, value in options.items()}
        chosen = {"method": method, "transform": transform, "compressor": compressor}
        pictures = [cut_out(label, label, part) for label, part in parts().items()]
        return gid.teach(
            pictures, **chosen, options=options, effort=effort, max_angle=20, threads=threads
        )

    return taught


def scene_of(parts, table=None):
    """Upright parts on a blotchy table, or one of a given grey, and their labels and boxes."""
    blotches = np.random.default_rng(0).integers(190, 240, (12, 16, 1), np.uint8).repeat(3, 2)
    frame, truth = cv2.resize(blotches, (512, 352), interpolation=cv2.INTER_CUBIC), []
    if table is not None:
        frame[:] = table
    for label, x, y, side in PLACED:
        part = cv2.resize(parts[label], (side, side), interpolation=cv2.INTER_AREA)
        np.copyto(frame[y : y + side, x : x + side], part[..., :3], where=part[..., 3:] > 127)
        left, top, width, height = cv2.boundingRect(part[..., 3] >> 7)
        truth.append((label, (x + left, y + top, x + left + width, y + top + height)))
    return frame, truth


@pytest.fixture(scope="module")
def scene():
    return scene_of(draw_parts())


def best_of_each(found, labels):
    return [next(entry for entry in found if entry.label == label) for label in labels]


def assert_tells_shapes_apart(library, table=None):
    """Each label's best detection, among parts of one colour, is right. Returns all of them."""
    frame, truth = scene_of(one_colour_parts(), table)
    found = gid.Detector(library, min_score=0).detect(frame)
    best = best_of_each(found, library.labels)
    assert hits(best, truth).any(axis=1).all(), [(one.score, one.box) for one in best]
    return found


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
    assert len(found) == len(PLACED)
    assert detector.detect(np.full_like(scene[0], 200)) == []


@pytest.mark.parametrize("method", PAPERS)
def test_scores_are_chances_on_scenes_that_teaching_never_saw(taught, method):
    library = taught(method, effort=0.2)
    composer, scores, right = Composer(library, Workers(1)), [], []
    detector = gid.Detector(library, min_score=0.05, min_size=40)
    for number in range(HELD_OUT + 9000, HELD_OUT + 9025):
        scene = composer.scene(number, ranking.TRIALS.layout, ranking.TRIALS.augmentation)
        names = [library.labels[view] for view in scene.views]  # each label has one view
        found = detector.detect(scene.pixels)
        truth = list(zip(names, scene.boxes.clip(0, ranking.TRIALS.layout.side), strict=True))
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
def test_any_frame_is_taken_without_compiling_again(taught, scene, method):
    def compiled():
        modules = (
            filters,
            neighbours,
            transform_runner,
            star,
            verification,
            areas,
            colours,
            back_projection,
            laterals,
        )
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
        {},
        {"silhouettes": False},
        {"silhouettes": False, "selection": "minima", "neighbours": 1, "subspaces": "shared"},
        {"classifier": "perceptron", "subspaces": "shared"},
        {"classifier": "perceptron", "side": 15, "smoothing": 0},
    ],
)
def test_each_variant_of_two_step_tells_shapes_apart(taught, options):
    assert_tells_shapes_apart(taught("two-step", parts=one_colour_parts, **options))


def taught_on_grey(parts, method, **options):
    """Cut-outs that keep a backdrop of 230."""
    pictures = [
        cut_out(label, label, np.where(part[..., 3:] > 127, part, np.uint8([230, 230, 230, 0])))
        for label, part in parts.items()
    ]
    options = {f"{method}.{name}": value for name, value in options.items()}
    return pictures, gid.teach(pictures, method=method, options=options, effort=0.02, max_angle=0)


def test_as_published_two_step_tells_shapes_apart_on_their_own_backdrop():
    _, library = taught_on_grey(
        one_colour_parts(), "two-step", backdrop="kept", smoothing=0, neighbours=1
    )
    assert_tells_shapes_apart(library, table=230)


def test_as_published_a_taught_picture_is_near_zero_from_its_own_entry():
    published = {"distance": "euclidean", "backdrop": "own", "verify": False}
    pictures, library = taught_on_grey(draw_parts(), "adaptive-sampling", **published)
    for picture, view in zip(pictures, library.views, strict=True):
        x0, y0, x1, y1 = picture.annotations[0].box
        frame = np.pad(picture.pixels, ((60, 60), (60, 60), (0, 0)), "edge")
        distances, labels = distance_map(library, frame, min_size=view.size, max_size=view.size)
        middle = 60 + (y0 + y1) // 2, 60 + (x0 + x1) // 2
        assert library.labels[labels[middle]] == view.label
        assert (
            distances[middle]
            < 0.25 * np.linalg.norm(library.arrays["entries/codes"], axis=1).mean()
        )


@pytest.mark.parametrize("table", [0, 130, 255])
def test_adaptive_sampling_does_not_mind_the_shade_of_the_table(taught, table):
    assert_tells_shapes_apart(taught("adaptive-sampling", parts=one_colour_parts), table)


@pytest.mark.parametrize("method", PAPERS)
def test_a_whole_object_beats_a_fragment_of_it(method):
    letters = {}
    for letter in "EFLT":  # Each of the others is, or nearly is, a part of the E.
        letters[letter] = cv2.putText(
            np.zeros((100, 100, 4), np.uint8), letter, (20, 85), 0, 3, (40, 40, 170, 255), 9
        )
    pictures = [cut_out(letter, letter, part) for letter, part in letters.items()]
    library = gid.teach(pictures, method=method, effort=0.1, max_angle=0)
    for picture, part in zip(pictures, letters.values(), strict=True):
        frame = np.full((240, 320, 3), 220, np.uint8)
        np.copyto(frame[:100, :100], part[..., :3], where=part[..., 3:] > 127)
        found = gid.Detector(library, min_score=0, min_size=30).detect(frame)
        assert hits(found[:1], [(picture.name, picture.annotations[0].box)]).all(), found[:2]


def test_the_quick_search_finds_what_the_dense_one_does(taught, scene):
    quick = taught("adaptive-sampling", max_spacing=7, min_spacing=7, prototypes=16)
    assert len(quick.arrays["prototypes/codes"]) < len(quick.arrays["entries/codes"])
    dense = taught("adaptive-sampling", max_spacing=7, min_spacing=7, prototypes=0, stride=1)
    boxes = [
        sorted(
            one.box for one in gid.Detector(library, min_score=0).detect(scene[0])[: len(PLACED)]
        )
        for library in (quick, dense)
    ]
    np.testing.assert_allclose(*boxes, atol=3)


@pytest.mark.parametrize("method", ["cascade", *PAPERS])
def test_every_plugin_changes_the_result_and_tells_shapes_apart(taught, method):
    pairs = ("gabor", "ica"), ("gabor", "pca"), ("gaussian-derivative", "ica"), ("fourier", "ica")
    libraries = [taught(method, *pair, parts=one_colour_parts, **QUICK[method]) for pair in pairs]
    results = map(assert_tells_shapes_apart, libraries)
    assert len({tuple(entry.score for entry in found) for found in results}) == len(pairs)


class Slopes:
    def apply(self, state, grey):
        return np.dstack([abs(cv2.blur(slope, (3, 3))) for slope in np.gradient(grey)])


class StridedSlopes:
    wants_colour = True

    def extractor(self, state):
        def run(bgr):
            slopes = Slopes().apply(state, bgr[..., 2])
            return cv2.resize(slopes, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)

        return FeatureExtractor(run, reach=2, stride=2)


class Squashed:
    def fit(self, samples, components, seed):
        return Pca(whiten=True).fit(samples, components, seed)

    def apply(self, state, samples):
        return np.arcsinh(samples @ state["weights"] + state["bias"])


@pytest.mark.parametrize(
    ("method", "transform"), [*product(PAPERS, [Slopes, StridedSlopes]), ("cascade", StridedSlopes)]
)
def test_plugins_that_do_their_own_work_run_in_every_method(
    taught, scene, method, transform, monkeypatch
):
    registry = discover()
    registry.add(Plugin("transform", transform.__name__, "tests", transform))
    registry.add(Plugin("compressor", "squashed", "tests", Squashed))
    monkeypatch.setattr("gabor_ica_detector.methods.discover", lambda: registry)
    library = taught(
        method, transform.__name__, "squashed", parts=one_colour_parts, **QUICK[method]
    )
    detector = gid.Detector(library, min_score=0)
    assert_tells_shapes_apart(library)
    assert detector.detect(scene[0][:1, :1]) == []
    assert describe_library(library)


@pytest.mark.parametrize(
    ("method", "option"), [(PAPERS[0], "gabor.orientations"), (PAPERS[1], "two-step.side")]
)
def test_arrays_that_do_not_fit_the_settings_are_refused(taught, method, option):
    library = taught(method)
    settings = replace(library.settings, options=library.settings.options | {option: 8})
    with pytest.raises(gid.DetectorError, match=r"not (the 136|\(32)"):
        gid.Detector(replace(library, settings=settings))


@pytest.mark.parametrize("method", PAPERS)
def test_it_passes_the_conformance_suite(method):
    suite = type(
        "Suite", (MethodConformance,), {"plugin": discover().get("method", method).factory()}
    )()
    for name in dir(suite):
        if name.startswith("test_"):
            getattr(suite, name)()


@pytest.mark.parametrize("method", PAPERS)
def test_one_object_can_be_left_and_what_was_learned_drawn(taught, scene, method):
    library = gid.teach(None, base=taught(method), remove=["board", "bracket"])
    assert hits(gid.Detector(library, min_score=0).detect(scene[0])[:1], scene[1]).any()
    for picture in describe_library(library).values():
        assert (picture.dtype, picture.shape[2]) == (np.uint8, 3)
        assert picture.std() > 5


def test_the_distance_map_is_lowest_at_the_objects(taught, scene, tmp_path):
    library, (frame, truth) = taught("adaptive-sampling"), scene
    distances, labels = mapped = distance_map(library, frame)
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
    assert main(["distances", *map(str, files[:2]), "-o", str(files[2])]) == 0
    np.testing.assert_array_equal(cv2.imread(str(files[2]), 0), mapped.picture())
    with pytest.raises(SettingError, match="not two-step"):
        distance_map(taught("two-step"), frame)
