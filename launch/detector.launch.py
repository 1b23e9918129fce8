"""Find taught objects in one camera's frames."""

from pathlib import Path

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.substitutions import LaunchConfiguration, PathJoinSubstitution
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue
from launch_ros.substitutions import FindPackageShare

PACKAGE = "gabor_ica_detector"

# An empty argument leaves the topic or the parameter as it would be without it.
TOPICS = {
    "image": "camera's image topic",
    "camera_info": "camera's calibration topic, for 3D; empty: the one beside the image",
    "depth": "topic of depth aligned with the image, for 3D",
}
PARAMETERS = {
    "library": (str, "library file made by `gabor-ica teach`"),
    "transport": (str, "raw or compressed"),
    "depth_transport": (str, "raw or compressed"),
    "min_score": (float, "lowest score to report, from 0 to 1"),
    "tracking": (bool, "true to give each object an id"),
    "target_frame": (str, "TF frame of the 3D results, such as base_link"),
    "table_plane": (str, "range without depth, as a,b,c,d in the frame of the results"),
    "on_demand": (bool, "true to search only when ~/detect is called"),
    "allow_teaching": (bool, "true to take labelled boxes on ~/teach"),
    "use_sim_time": (bool, "true to follow /clock"),
}


def detector(context: LaunchContext) -> list[Node]:
    """Make the node from the arguments' values."""
    given = context.launch_configurations
    if not Path(given["params_file"]).is_file():  # launch_ros would only warn, and go on.
        raise ValueError(f"params_file {given['params_file']} is not a file")
    # Under their own names these would lose to a named section that follows a file's `/**`.
    # The node applies names with this prefix last.
    overrides = {
        f"launch_arguments.{name}": ParameterValue(LaunchConfiguration(name), value_type=kind)
        for name, (kind, _) in PARAMETERS.items()
        if given[name]
    }
    node = Node(
        package=PACKAGE,
        executable="detector_node",
        namespace=given["namespace"] or None,
        parameters=[given["params_file"], overrides],
        remappings=[(name, given[name]) for name in TOPICS if given[name]],
        output="screen",
    )
    return [node]


def generate_launch_description() -> LaunchDescription:
    """Declare the arguments, and start the node."""
    defaults = PathJoinSubstitution([FindPackageShare(PACKAGE), "config", "detector.yaml"])
    arguments = [
        *((name, "", f"{words}; empty: as in the file") for name, (_, words) in PARAMETERS.items()),
        *((name, "", words) for name, words in TOPICS.items()),
        ("params_file", defaults, "YAML file of the node's parameters"),
        ("namespace", "", "namespace of the node and its topics"),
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
