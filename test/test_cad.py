"""From CAD files to 6D poses, through the API."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import trimesh
from cad_fixtures import LABEL, TABLE
from scipy.spatial.transform import Rotation

import gabor_ica_detector as gid
from gabor_ica_detector.demo.piles import Stage, draw_pile
from gabor_ica_detector.demo.solids import block, solids, tube
from gabor_ica_detector.evaluation.pose_errors import Shape
from gabor_ica_detector.formats.meshes import read_mesh
from gabor_ica_detector.kernels.threads import SERIAL
from gabor_ica_detector.model.detection import Detection
from gabor_ica_detector.model.errors import SettingError
from gabor_ica_detector.pose.cad import viewpoints
from gabor_ica_detector.pose.cad.colour_search import search_colour
from gabor_ica_detector.pose.cad.depth_map import DepthMap, depth_map
from gabor_ica_detector.pose.cad.detections import score_of
from gabor_ica_detector.pose.cad.estimator import PoseEstimator
from gabor_ica_detector.pose.cad.nms import Candidate, suppress
from gabor_ica_detector.pose.cad.part import Part
from gabor_ica_detector.pose.cad.resting import rests_of
from gabor_ica_detector.pose.cad.seeds import turned_back, without_repeats
from gabor_ica_detector.pose.cad.support import common_plane, depth_support, planes_in
from gabor_ica_detector.pose.cad.symmetry import find_symmetries, turns_about
from gabor_ica_detector.pose.cad.vectors import pixels_of
from gabor_ica_detector.pose.picking import pick_order
from gabor_ica_detector.pose.rigid import offset_from, rigid


def errors(part, found, pile):
    return [Shape.of(part).nearest(one.pose, pile.poses)[1] for one in found]


def test_poses_boxes_and_outlines(cad, part, pile):
    found = cad.detect(pile.image, camera=pile.matrix, depth=pile.depth)
    assert len(found) >= 3 and max(errors(part, found, pile)) < 0.03
    for one in found:
        truth = pile.poses[Shape.of(part).nearest(one.pose, pile.poses)[0]] @ rigid(
            part.mesh.centre
        )
        pixels = gid.Camera(pile.matrix).project(
            part.mesh.vertices @ truth[:3, :3].T + truth[:3, 3]
        )
        assert one.box == pytest.approx([*pixels.min(axis=0), *pixels.max(axis=0)], abs=3)
        assert np.ptp(one.outline, axis=0) == pytest.approx(np.ptp(pixels, axis=0), abs=5)
        assert (one.pose @ one.box_3d.pose)[:3, 3] == pytest.approx(truth[:3, 3], abs=0.002)
        assert one.box_3d.size == pytest.approx((0.06, 0.036, 0.034))
        assert one.match > 0.7 and np.linalg.eigvalsh(one.covariance).min() > 0


def test_the_first_picks_from_a_full_bin_are_right(cad, part):
    pile = draw_pile([part.mesh] * 30, Stage(), seed=1)
    found = cad.detect(pile.image, camera=pile.matrix, depth=pile.depth)
    picks = [found[at] for at in pick_order(found)[:3]]
    assert len(picks) == 3 and max(errors(part, picks, pile)) < 0.1
    for one in picks:
        shown = pile.visible[Shape.of(part).nearest(one.pose, pile.poses)[0]]
        assert one.visible == pytest.approx(shown, abs=0.1)


def test_depth_in_a_wrong_unit_is_pointed_out_once(cad, pile, caplog):
    detector = gid.Detector(cad.library)
    for scale in (1, 10, 10):
        detector.detect(pile.image, camera=pile.matrix, depth=pile.depth * scale)
        assert caplog.text.count("check the unit of the depth") == (scale > 1)


def test_another_size_is_not_the_part(cad, part):
    larger = replace(part.mesh, vertices=part.mesh.vertices * np.float32(1.4))
    pile = draw_pile([larger] * 3, TABLE, seed=2)
    assert cad.detect(pile.image, camera=pile.matrix, depth=pile.depth) == []


def test_colour_alone_turns_a_loose_box_into_a_pose(part, pile):
    lens, right = (800.0, 800.0, 319.5, 239.5), 0
    for truth in pile.poses:
        outline = pixels_of(lens, part.outline(truth @ rigid(part.mesh.centre)))
        seed = Detection(LABEL, 1.0, (*outline.min(axis=0) - 2, *outline.max(axis=0) + 6))
        pose = search_colour(part, pile.image, lens, seed).poses[0] @ rigid(-part.mesh.centre)
        right += Shape.of(part).mspd(pose, truth, pile.matrix) < 5
    assert right >= 3


def test_a_seed_from_an_upside_down_frame_is_turned_back_and_not_followed_twice():
    seed = Detection(LABEL, 0.9, (10, 20, 50, 80), outline=((10, 20), (50, 30), (20, 80)))
    over = Detection(LABEL, 0.4, (590, 400, 630, 460), outline=((630, 460), (590, 450), (620, 400)))
    back, other = turned_back(over, (640, 480)), replace(seed, label="gear")
    assert (back.box, back.outline) == (seed.box, seed.outline)
    assert without_repeats([seed, other, back, over]) == [seed, other, over]


def test_distortion_a_region_grey_frames_and_coarse_depth(cad, part, pile):
    camera = gid.Camera.from_matrix(pile.matrix, (-0.5, 0.1, 0, 0, 0))
    pixels = np.dstack(np.indices((480, 640))[::-1]).reshape(-1, 2) + 0.5
    source = pixels_of((800, 800, 319.5, 239.5), camera.rays(pixels)).reshape(480, 640, 2)
    grey, depth = (
        cv2.remap(layer, source.astype(np.float32), None, cv2.INTER_NEAREST)
        for layer in (pile.image[..., 1], pile.depth)
    )
    depth = cv2.resize(
        np.where(depth, depth, np.nan), (480, 360), interpolation=cv2.INTER_NEAREST_EXACT
    )
    found = cad.detect(grey, camera=camera, depth=depth)
    assert len(found) >= 2 and max(errors(part, found, pile)) < 0.04
    region = tuple(np.add(found[0].box, (-25, -25, 25, 25)).clip(0))
    (one, *_) = cad.with_settings(roi=region).detect(grey, camera=camera, depth=depth)
    assert one.box == pytest.approx(found[0].box, abs=3)


def test_a_washer_too_thin_for_depth_gets_its_range_from_the_table(tmp_path, monkeypatch):
    monkeypatch.setattr(viewpoints, "VIEWPOINTS", 150)
    tube(12, 30, 1).export(tmp_path / "washer.stl")
    washer = Part.learn(read_mesh(tmp_path / "washer.stl", "mm")[0])
    estimator, scores = PoseEstimator({"washer": washer}), []
    for scale in (1, 1.3):
        mesh = replace(washer.mesh, vertices=washer.mesh.vertices * np.float32(scale))
        pile = draw_pile([mesh], TABLE, seed=2, ups=[np.array([0, 0, 1.0])])
        camera = gid.Camera(pile.matrix, size=(640, 480))
        pixels = camera.project(mesh.vertices @ pile.poses[0, :3, :3].T + pile.poses[0, :3, 3])
        seed = Detection("washer", 0.3, (*pixels.min(axis=0) - 1, *pixels.max(axis=0) + 2))
        (found,) = estimator.estimate(
            pile.image, camera, pile.depth, [seed], {"washer": 0}, (), SERIAL
        )[:1]
        scores.append(found.score)
        assert scale > 1 or found.pose[:3, 3] == pytest.approx(pile.poses[0, :3, 3], abs=0.002)
    assert scores[0] > 0.5 > scores[1]


def test_a_vivid_part_is_found_in_a_grey_frame(part):
    red = np.tile(np.array([30, 30, 220], np.uint8), (len(part.mesh.faces), 1))
    surface = part.viewpoints.surface.copy()
    surface[..., 6:] = red[0]
    vivid = replace(
        part,
        mesh=replace(part.mesh, colours=red),
        viewpoints=part.viewpoints._replace(surface=surface),
    )
    pile = draw_pile([vivid.mesh], TABLE, seed=2)
    estimator, grey = PoseEstimator({LABEL: vivid}), cv2.cvtColor(pile.image, cv2.COLOR_BGR2GRAY)
    camera = gid.Camera(pile.matrix, size=(640, 480))
    in_colour, in_grey, in_green = (
        estimator.estimate(frame, camera, pile.depth, [], {LABEL: 0}, (), SERIAL)[0].score
        for frame in (pile.image, grey, pile.image[..., [0, 2, 1]].copy())
    )
    assert in_green < 0.5 < min(in_grey, in_colour)


@pytest.mark.parametrize("size", [(1, 1), (3, 200), (48, 64)])
@pytest.mark.parametrize("metres", [0, np.nan, np.inf, 1e-6, 0.5, 1e6])
def test_blank_frames_show_nothing(cad, pile, size, metres):
    frame, depth = np.zeros((*size, 3), np.uint8), np.full(size, metres, np.float32)
    assert cad.detect(frame, camera=pile.matrix, depth=depth) == []


def test_threads_change_nothing(cad, pile):
    one, two = (
        cad.with_settings(threads=threads, min_score=0.01).detect(
            pile.image, pile.matrix, pile.depth
        )
        for threads in (1, 2)
    )
    assert one == two


def test_an_edit_limits_the_directions_and_keeps_the_rest(cad, part, pile):
    towards = [-pose[:3, :3].T @ (pose @ rigid(part.mesh.centre))[:3, 3] for pose in pile.poses]
    towards /= np.linalg.norm(towards, axis=1, keepdims=True)
    first = cad.detect(pile.image, pile.matrix, pile.depth)[0]
    axis = towards[Shape.of(part).nearest(first.pose, pile.poses)[0]]
    library = gid.teach(None, base=cad.library, seen_from={LABEL: (*axis, 20)}, threads=1)
    assert set(library.labels) == {LABEL, "gear"} and len(library.views) == len(cad.library.views)
    found = gid.Detector(library, labels=[LABEL]).detect(pile.image, pile.matrix, pile.depth)
    rows = [Shape.of(part).nearest(one.pose, pile.poses)[0] for one in found]
    assert rows and (towards[rows] @ axis > 0.8).all() and not (towards @ axis > 0.8).all()
    with pytest.raises(SettingError, match="unknown mesh 'gear'"):
        gid.teach(None, base=library, seen_from={"gear": (0, 0, 1, 30)})


def painted_block():
    body = block((40, 24, 12))
    body.visual.face_colors = np.where(body.face_normals[:, 2:] > 0.5, (200, 0, 0), (0, 0, 200))
    return body


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda: block((40, 24, 12)), "4 poses look the same"),
        (painted_block, "2 poses look the same"),
        (lambda: solids()["bracket"], "none"),
        (lambda: trimesh.creation.icosphere(3, 15), "any turn at all"),
        (lambda: solids()["bush"], "any turn about (0.00, 0.00, 1.00)"),
        (
            lambda: tube(10, 20, 50, (5, 0, 9), 1),
            "any turn about (0.00, 1.00, 0.00), and end for end",
        ),
    ],
)
def test_symmetries(tmp_path, monkeypatch, make, expected):
    monkeypatch.setattr(viewpoints, "VIEWPOINTS", 150)
    make().export(tmp_path / "part.ply")
    mesh = read_mesh(tmp_path / "part.ply", "mm")[0]
    symmetries = find_symmetries(mesh, viewpoints.sample_viewpoints(mesh))
    assert str(symmetries) == expected
    pose = rigid((0, 0, 1), Rotation.from_rotvec((0.3, 1.1, -0.7)))
    equal = pose @ symmetries.all_exact(7)
    chosen = np.array([symmetries.canonical(one) for one in equal])
    assert np.ptp(chosen, axis=0).max() < 0.02
    assert np.trace(chosen[0]) >= np.trace(equal, axis1=1, axis2=2).max() - 0.01


def test_a_rough_scan_is_symmetric_but_a_drawing_with_a_boss_is_not(tmp_path, monkeypatch):
    monkeypatch.setattr(viewpoints, "VIEWPOINTS", 150)
    scan = block((80, 48, 24)).subdivide_to_size(4)
    scan.vertices += 0.5 * np.sin(scan.vertices[:, [1, 2, 0]] / 5 + (1, 2, 4))
    bossed = block((80, 48, 24)) + block((12, 12, 2.2), (20, 10, 13.1))
    for body, count in ((scan, 4), (bossed, 1)):
        body.export(tmp_path / "part.ply")
        mesh = read_mesh(tmp_path / "part.ply", "mm")[0]
        assert len(find_symmetries(mesh, viewpoints.sample_viewpoints(mesh)).exact) == count


def test_a_block_rests_on_its_faces_and_most_often_on_the_widest():
    rests = rests_of(block((0.08, 0.04, 0.02)).vertices, np.zeros(3))
    assert np.abs(rests[:, :3]) == pytest.approx(np.eye(3)[[2, 2, 1, 1, 0, 0]], abs=1e-6)
    assert rests[:, 3] == pytest.approx((0.01, 0.01, 0.02, 0.02, 0.04, 0.04))


def test_the_table_is_found_from_depth_and_from_resting_parts_but_not_from_a_heap(part):
    pile = draw_pile(
        [part.mesh] * 4, replace(TABLE, side=0.28), seed=3, ups=part.rests[[0, 1, 2, 0], :3]
    )
    scene = depth_map(pile.depth, (800.0, 800.0, 319.5, 239.5), 2)
    poses, sure = pile.poses @ rigid(part.mesh.centre), np.full(4, 0.9)
    table = planes_in(scene, 0.1)[:1]
    tilt = np.radians(TABLE.tilt)
    assert table[0, 2:] == pytest.approx(-np.cos(tilt) * np.array([1, TABLE.distance]), abs=0.002)
    assert common_plane([part] * 4, poses, sure) == pytest.approx(table, abs=0.03)
    assert not len(
        common_plane([part] * 4, poses @ turns_about(np.eye(4, 3) * 0.7 + 0.3, np.zeros(3)), sure)
    )
    sunken = rigid(-0.012 * table[0, :3]) @ poses
    (rests, _, sunk), (rests_not, _, deep) = (
        depth_support(part, scene, table, one).T for one in (poses, sunken)
    )
    assert rests.min() > 3 > rests_not.max() and sunk.max() < 0.02 < deep.min()


def test_a_tie_or_a_vague_range_keeps_a_score_under_a_half(part):
    def scores(*poses):
        rivals = [Candidate(LABEL, pose, 9.0, 1.0, 1.0, False, np.zeros(0)) for pose in poses]
        scene = DepthMap(np.zeros((100, 100, 7), np.float32), (200.0, 200.0, 50.0, 50.0), 0.0)
        return [score_of(one, part) for one in suppress(rivals, {LABEL: part}, scene)]

    near, far = rigid((0, 0, 0.3)), rigid((0, 0, 2))
    assert scores(near) > [0.9] and scores(near, near) > [0.9]
    (tied,) = scores(near, near @ offset_from((0, 0, 0, 0, 0, 180)))
    assert 0.01 < tied < 0.5 and 0.1 < scores(far)[0] < 0.5
