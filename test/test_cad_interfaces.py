"""6D poses through the commands, bags and the node."""

import itertools
import json
import re
from dataclasses import replace

import camera_messages as messages
import cv2
import numpy as np
import pytest
import yaml
from cad_fixtures import LABEL, TABLE
from recorded import CAMERA, DEPTH, FOCAL, INFO, ROS2, camera_info, image, stamp, write_bag

from gabor_ica_detector.demo.piles import draw_pile
from gabor_ica_detector.evaluation.pose_errors import Shape
from gabor_ica_detector.pose.rigid import offset_from, pose_from, rigid
from gabor_ica_detector.stream.messages import OUTPUTS, read_pose


def test_detect_takes_a_camera_and_depth(gabor_ica, cad_path, part, pile, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder, pixels in (("rgb", pile.image), ("depth", (pile.depth * 1e4).astype(np.uint16))):
        (tmp_path / folder).mkdir()
        cv2.imwrite(f"{folder}/a.png", pixels)
    cv2.imwrite("rgb/b.png", pile.image)
    calibration = {
        "image_width": 640,
        "image_height": 480,
        "camera_matrix": {"data": pile.matrix.ravel().tolist()},
        "distortion_coefficients": {"data": [0] * 5},
    }
    (tmp_path / "ost.yaml").write_text(yaml.safe_dump(calibration))
    depth = "--depth", "depth", "--depth-unit", "0.0001"
    done = gabor_ica("detect", cad_path, "rgb", "--camera", "ost.yaml", *depth, "--draw", "out")
    assert done.status == 2 and "b.png: --depth has no files named b.*" in done.err
    grasp = done.lines[0]["grasps"][0]
    pose = pose_from(grasp["position"], grasp["orientation"])
    assert Shape.of(part).nearest(pose, pile.poses)[1] < 0.03 and (tmp_path / "out/a.png").exists()
    assert "--depth needs --camera" in gabor_ica("detect", cad_path, "rgb", *depth).err
    eight_bits = gabor_ica(
        "detect", cad_path, "rgb/a.png", "--camera=ost.yaml", "--depth=rgb/b.png"
    )
    assert "is no depth picture" in eight_bits.err


def test_a_bag_gives_grasps_and_tf_frames(gabor_ica, cad_path, part, tmp_path):
    pile = draw_pile([part.mesh] * 4, replace(TABLE, focal=FOCAL, distance=0.4), seed=2)
    recorded = [
        (INFO, stamp(0), camera_info(ROS2, 0)),
        (CAMERA, stamp(0) + 1, image(ROS2, 0, pile.image)),
        (DEPTH, stamp(0) + 2, image(ROS2, 0, pile.depth, "32FC1")),
    ]
    offset = f"--grasp-offsets={LABEL}=0.1,-0.05,0.02"
    (line,) = gabor_ica("detect", cad_path, write_bag(tmp_path / "run", recorded), offset).lines
    grasp = line["grasps"][0]
    pose = pose_from(grasp["position"], grasp["orientation"]) @ rigid((-0.1, 0.05, -0.02))
    assert Shape.of(part).nearest(pose, pile.poses)[1] < 0.03
    assert line["detections"][grasp["detection"]]["tf_frame"].startswith(LABEL)


def test_the_node_publishes_poses_boxes_tf_markers_and_grasps(cad_path, part):
    from node_rig import LATCHED, NODE, Rig  # skips without ROS

    pile = draw_pile([part.mesh] * 5, replace(TABLE, side=0.12), seed=2)
    mount, offset = offset_from((0.4, 0.1, 0.5, 170, 5, 30)), (0.1, -0.05, 0.02, 0, 0, 90)
    kinds = {name: OUTPUTS[name] for name in ("detections_3d", "grasps", "/tf")}
    kinds[f"{NODE}/markers"] = "visualization_msgs/msg/MarkerArray"
    with Rig() as rig:
        heard = [rig.listen(topic, kind) for topic, kind in kinds.items()]
        offsets = [f"{LABEL}={','.join(map(str, offset))}"]
        rig.start(
            cad_path,
            {"depth": "eye/depth"},
            target_frame="base",
            labels=[LABEL],
            grasp_offsets=offsets,
            tracking=True,
        )
        rig.send(messages.transforms(0, ("base", "camera", mount)), "/tf_static", LATCHED)
        rig.send(messages.camera_info(focal=TABLE.focal), "camera_info", LATCHED)
        seconds = itertools.count(100, 0.25)

        def filmed():
            now = next(seconds)
            rig.send(messages.depth(pile.depth, "16UC1", now), "eye/depth")
            rig.send(messages.image(pile.image, seconds=now))
            return rig.session.spin_until(lambda: all(heard) and heard[1][-1].poses, 1)

        rig.wait(filmed)
        rig.session.spin_for(0.3)
    found, grasps, frames, markers = (topic[-1] for topic in heard)
    assert found.header.frame_id == grasps.header.frame_id == "base" and len(found.detections) >= 3
    shape, truths = Shape.of(part), mount @ pile.poses
    drawn = {(marker.ns, marker.id): marker for marker in markers.markers}
    for number, (one, frame) in enumerate(zip(found.detections, frames.transforms, strict=True)):
        pose, size = read_pose(one.results[0].pose.pose), one.bbox.size
        assert shape.nearest(pose, truths)[1] < 0.05
        assert read_pose(one.bbox.center) == pytest.approx(pose @ rigid(part.mesh.centre))
        assert (size.x, size.y, size.z) == pytest.approx((0.06, 0.036, 0.034))
        assert drawn["boxes", number].pose == drawn["labels", number].pose == one.bbox.center
        assert frame.child_frame_id.endswith(f"{LABEL}_{one.id}")
        assert frame.transform.translation.x == pytest.approx(pose[0, 3])
    undone = np.linalg.inv(offset_from(offset))
    rows, misses = zip(
        *(shape.nearest(read_pose(one) @ undone, truths) for one in grasps.poses), strict=True
    )
    assert max(misses) < 0.05 and pile.visible[rows[0]] > 0.9


def test_evaluate_reads_a_bop_folder(gabor_ica, cad, cad_path, part, pile, tmp_path):
    found = cad.detect(pile.image, pile.matrix, pile.depth)[:3]
    poses = pile.poses[[Shape.of(part).nearest(one.pose, pile.poses)[0] for one in found]]
    poses[0, 2, 3] += 0.225 * Shape.of(part).diameter  # so it passes 6 of MSSD's 10 limits
    scene = tmp_path / "set/test/000002"
    for folder, pixels in (("rgb", pile.image), ("depth", (pile.depth * 1e4).astype(np.uint16))):
        (scene / folder).mkdir(parents=True)
        cv2.imwrite(str(scene / folder / "000007.png"), pixels)
    truth = [
        {
            "obj_id": 1,
            "cam_R_m2c": one[:3, :3].ravel().tolist(),
            "cam_t_m2c": list(1000 * one[:3, 3]),
        }
        for one in poses
    ]
    for name, entry in {
        "gt": [*truth, truth[0] | {"obj_id": 9}, truth[0]],
        "gt_info": [{"visib_fract": share} for share in (1, 1, 1, 1, 0.05)],
        "camera": {"cam_K": pile.matrix.ravel().tolist(), "depth_scale": 0.1},
    }.items():
        (scene / f"scene_{name}.json").write_text(json.dumps({"7": entry}))
    with_page = "--json", "--html", tmp_path / "report.html"
    summary = json.loads(gabor_ica("evaluate", cad_path, tmp_path / "set", *with_page).out)
    assert summary["left_out"] == {"obj_000009": 1} and summary["all"]["objects"] == 3
    assert summary["all"]["mssd"] == pytest.approx(26 / 30)
    assert summary["all"]["add"] == pytest.approx(2 / 3) and summary["all"]["mspd"] > 0.9
    assert re.search(rf"{LABEL} [01]\.\d\d: MSSD 0\.2[23]", (tmp_path / "report.html").read_text())
    assert "0 with depth" in gabor_ica("evaluate", cad_path, scene, "--no-depth").out


def test_inspect_names_the_mesh(gabor_ica, cad_path):
    out = " ".join(gabor_ica("inspect", cad_path).out.split())
    assert f"{LABEL} 60.0 x 36.0 x 34.0 420 any anywhere none" in out
