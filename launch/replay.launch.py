"""Play a bag into the detector, on the bag's own clock."""

from pathlib import Path

from launch import LaunchContext, LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    ExecuteProcess,
    IncludeLaunchDescription,
    OpaqueFunction,
    RegisterEventHandler,
    Shutdown,
    TimerAction,
)
from launch.event_handlers import OnProcessExit, OnProcessIO
from launch.events.process import ProcessIO
from launch.launch_description_sources import PythonLaunchDescriptionSource

READY = b"active: "
"""What the node logs once it has compiled and subscribed."""


def player(context: LaunchContext) -> list[RegisterEventHandler]:
    """Start the bag when the node is ready, and end the launch when either of them ends."""
    given = context.launch_configurations
    # The delay lets the node find the player's topics before the first frame.
    command = ["ros2", "bag", "play", given["bag"], "--rate", given["rate"], "--delay", "2"]
    command += ["--loop"] * (given["loop"].lower() == "true") + ["--clock"]
    waiting = [ExecuteProcess(cmd=command, output="screen")]

    def start(event: ProcessIO) -> ExecuteProcess | None:
        return waiting.pop() if waiting and READY in event.text else None

    stop = TimerAction(period=1.0, actions=[Shutdown(reason="the replay has ended")])
    stopping = [stop]
    return [
        RegisterEventHandler(OnProcessIO(on_stdout=start, on_stderr=start)),
        RegisterEventHandler(
            OnProcessExit(on_exit=lambda *_: stopping.pop() if stopping else None)
        ),
    ]


def generate_launch_description() -> LaunchDescription:
    """Declare the arguments, and start the node and the player."""
    source = PythonLaunchDescriptionSource(str(Path(__file__).with_name("detector.launch.py")))
    return LaunchDescription(
        [
            DeclareLaunchArgument("bag", description="bag to play"),
            DeclareLaunchArgument("rate", default_value="1.0", description="speed of playing"),
            DeclareLaunchArgument("loop", default_value="false", description="true to repeat it"),
            OpaqueFunction(function=player),
            IncludeLaunchDescription(source, launch_arguments=[("use_sim_time", "true")]),
        ]
    )
