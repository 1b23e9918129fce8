"""Find taught objects in one camera's frames."""

from pathlib import Path

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.substitutions import PathJoinSubstitution
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue
from launch_ros.substitutions import FindPackageShare

PACKAGE = "gabor_ica_detector"

TOPICS = {
    "image": "camera's image topic",
    "camera_info": "camera's calibration topic, for 3D",
    "depth": "topic of depth aligned with the image, for 3D",
}
# An empty argument leaves the parameter as the file has it.
PARAMETERS = {
    "library": "library file made by `gabor-ica teach`",
    "transport": "raw or compressed",
    "min_score": "lowest score to report, from 0 to 1",
    "tracking": "true to give each object an id",
    "allow_teaching": "true to take labelled boxes on ~/teach",
}


def detector(context: LaunchContext) -> list[Node]:
    """Make the node from the arguments' values."""
    given = context.launch_configurations
    if not Path(given["params_file"]).is_file():  # launch_ros would only warn, and go on.
        raise ValueError(f"params_file {given['params_file']} is not a file")
    # The node reads these from text, so a file named `1.0` stays a name.
    overrides = {
        name: ParameterValue(given[name], value_type=str) for name in PARAMETERS if given[name]
    }
    if given["use_sim_time"]:
        overrides["use_sim_time"] = given["use_sim_time"].lower() == "true"
    node = Node(
        package=PACKAGE,
        executable="detector_node",
        namespace=given["namespace"] or None,
        parameters=[given["params_file"], overrides],
        remappings=[(name, given[name]) for name in TOPICS],
        output="screen",
    )
    return [node]


def generate_launch_description() -> LaunchDescription:
    """Declare the arguments, and start the node."""
    defaults = PathJoinSubstitution([FindPackageShare(PACKAGE), "config", "detector.yaml"])
    arguments = [
        *((name, "", f"{words}; empty: as in params_file") for name, words in PARAMETERS.items()),
        *((name, name, words) for name, words in TOPICS.items()),
        ("params_file", defaults, "YAML file of the node's parameters"),
        ("namespace", "", "namespace of the node and its topics"),
        ("use_sim_time", "", "true to follow /clock"),
    ]
    return LaunchDescription(
        [
            *(
                DeclareLaunchArgument(name, default_value=default, description=words)
                for name, default, words in arguments
            ),
            OpaqueFunction(function=detector),
        ]
    )
