import contextlib

import pytest

from gabor_ica_detector.model.errors import DetectorError
from gabor_ica_detector.offline.setup import Setup
from gabor_ica_detector.ros.settings import NodeSettings
from gabor_ica_detector.stream.parameter_file import read_parameter_file
from gabor_ica_detector.stream.parameters import WIRING, Parameters


def test_values_are_taken_as_ros_and_people_write_them():
    parameters = Parameters.build(
        {
            "min_score": 1,
            "labels": [""],
            "roi": None,
            "label_min_scores.m3.5 nut": 0.7,
            "label_sizes": ["cup=30,90"],
            "use_sim_time": True,
            "trackin": True,
        }
    )
    assert (parameters.detect.min_score, parameters.detect.labels) == (1.0, ())
    assert parameters.detect.label_min_scores == {"m3.5 nut": 0.7}
    assert parameters.unknown == ("unknown parameter 'trackin': did you mean 'tracking'?",)
    assert Parameters.build(parameters.ros_values()).detect == parameters.detect


def test_a_list_may_come_as_its_text():
    parameters = Parameters.build(
        {
            "table_plane": "[0, 0, 1, -0.8]",
            "roi": "[]",
            "labels": "[m3 nut, 'a, b']",
            "label_sizes": '["cup=30,90"]',
            "grasp_offsets.cup": "[0, 0, 0.01]",
        }
    )
    assert parameters.stream.table_plane == (0, 0, 1, -0.8)
    assert parameters.stream.grasp_offsets == {"cup": (0, 0, 0.01)}
    assert (parameters.detect.roi, parameters.detect.labels) == ((), ("m3 nut", "a, b"))
    assert parameters.detect.label_sizes == {"cup": (30, 90)}


def test_the_bag_runner_knows_the_names_of_the_nodes_own_settings():
    assert tuple(vars(NodeSettings())) == WIRING


@pytest.fixture
def params(tmp_path):
    def write(text):
        (tmp_path / "p.yaml").write_text(text)
        return tmp_path / "p.yaml"

    return write


SEVERAL = """
/**:
  ros__parameters: {min_score: 0.1, tracking: true}
/left/**:
  ros__parameters: {threads: 2}
/*/gabor_ica_detector:
  ros__parameters: {max_rate: 3.0}
camera:
  ros__parameters: {max_rate: 5.0}
gabor_ica_detector:
  ros__parameters: {min_score: 0.2}
left:
  gabor_ica_detector:
    ros__parameters: {min_score: 0.7, label_min_scores: {cup: 0.9}}
/**:
  ros__parameters: {min_score: 0.3, track_keep: 0.6}
"""


@pytest.mark.parametrize(
    ("namespace", "own"),
    [
        ("", {"min_score": 0.2}),
        ("/left", {"min_score": 0.7, "threads": 2, "max_rate": 3, "label_min_scores.cup": 0.9}),
        ("/left/arm", {"min_score": 0.3, "threads": 2}),
    ],
)
def test_sections_apply_as_they_do_in_rclpy(params, namespace, own):
    values = read_parameter_file(params(SEVERAL), f"{namespace}/gabor_ica_detector").values
    assert values == {"tracking": True, "track_keep": 0.6} | own

    rclpy = pytest.importorskip("rclpy")
    from gabor_ica_detector.ros.session import Session

    with contextlib.closing(Session("host", private=True)) as session:
        node = rclpy.create_node(
            "gabor_ica_detector",
            namespace=namespace,
            context=session.node.context,
            cli_args=["--ros-args", "--params-file", str(params(SEVERAL))],
        )
        assert {name: one.value for name, one in node._parameter_overrides.items()} == values
        node.destroy_node()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("min_score: 0.5", "no ros__parameters"),
        ("", "no ros__parameters"),
        ("a: [", "YAML"),
        ("a: &a {b: *a}", "YAML"),
        ("detector_node: {ros__parameters: {min_score: 0.9}}", "it has /detector_node"),
        ("/left/**: {ros__parameters: {}}", "--node-name"),
    ],
)
def test_a_file_with_no_section_for_the_node_is_refused(params, text, words):
    with pytest.raises(DetectorError, match=words):
        Setup.build("parts.gica", params(text), {})


def test_a_section_for_a_namespace_needs_the_nodes_name(params, caplog):
    path = params(
        "/**: {ros__parameters: {threads: 2}}\n/left/*: {ros__parameters: {min_score: 1}}"
    )
    assert Setup.build("parts.gica", path, {}).parameters.detect.min_score == 0.5
    assert "/left/* does not" in caplog.text
    left = Setup.build("parts.gica", path, {"node_name": "/left/gabor_ica_detector"}).parameters
    assert (left.detect.min_score, left.stream.tf_prefix) == (1, "left/")


@pytest.mark.parametrize("plane", [[0, 0, 1], [0, 0, 0, 1], [0, 0, 1, 0]])
def test_a_table_plane_must_be_one(plane):
    with pytest.raises(DetectorError, match="table_plane"):
        Parameters.build({"table_plane": plane})
