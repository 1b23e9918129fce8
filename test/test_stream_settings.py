import pytest

from gabor_ica_detector.model.errors import DetectorError
from gabor_ica_detector.stream.settings import Parameters, read_parameter_file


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


def read(tmp_path, text):
    (tmp_path / "p.yaml").write_text(text)
    return read_parameter_file(tmp_path / "p.yaml")


def test_a_file_for_several_nodes_gives_ours(tmp_path):
    text = """
        /**: {ros__parameters: {min_score: 0.1, tracking: true}}
        /left/**: {ros__parameters: {threads: 2}}
        /right/**: {ros__parameters: {tracking: false}}
        camera: {ros__parameters: {max_rate: 5}}
        left: {gabor_ica_detector: {ros__parameters: {min_score: 0.7}}}
    """
    assert read(tmp_path, text) == {"min_score": 0.7, "tracking": True, "threads": 2}
    assert read(tmp_path, "renamed: {ros__parameters: {min_score: 0.2}}") == {"min_score": 0.2}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("min_score: 0.5", "no ros__parameters"),
        ("a: [", "YAML"),
        ("/a/**: {ros__parameters: {}}\n/b/**: {ros__parameters: {}}", "several detectors"),
        (
            "/a/gabor_ica_detector: {ros__parameters: {}}\n"
            "/b/gabor_ica_detector: {ros__parameters: {}}",
            "several detectors",
        ),
    ],
)
def test_an_unclear_file_is_refused(tmp_path, text, words):
    with pytest.raises(DetectorError, match=words):
        read(tmp_path, text)


@pytest.mark.parametrize("plane", [[0, 0, 1], [0, 0, 0, 1], [0, 0, 1, 0]])
def test_a_table_plane_must_be_one(plane):
    with pytest.raises(DetectorError, match="table_plane"):
        Parameters.build({"table_plane": plane})
