"""Run one detector in each camera's namespace, all with the same library and parameters."""

from pathlib import Path

from launch import LaunchContext, LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    GroupAction,
    IncludeLaunchDescription,
    OpaqueFunction,
)
from launch.conditions import IfCondition
from launch.launch_description_sources import PythonLaunchDescriptionSource


def detector(namespace: str, **options: object) -> GroupAction:
    """Include the one-camera file, which sees this file's arguments."""
    source = PythonLaunchDescriptionSource(str(Path(__file__).with_name("detector.launch.py")))
    include = IncludeLaunchDescription(source, launch_arguments=[("namespace", namespace)])
    return GroupAction([include], **options)


def detectors(context: LaunchContext) -> list[GroupAction]:
    """Make a detector for each name in `cameras`."""
    names = context.launch_configurations["cameras"].replace(",", " ").split()
    if not names:
        raise ValueError("cameras must name at least one namespace")
    return [detector(name) for name in dict.fromkeys(names)]


def generate_launch_description() -> LaunchDescription:
    """Declare the arguments, and start the nodes."""
    return LaunchDescription(
        [
            DeclareLaunchArgument("cameras", description="the cameras' namespaces, as left,right"),
            # Never run: it lets --show-args list the detector's arguments.
            detector("", condition=IfCondition("false")),
            OpaqueFunction(function=detectors),
        ]
    )
