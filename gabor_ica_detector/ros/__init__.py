"""The ROS 2 node, and the clients that feed it. Nothing outside this package imports ROS."""

from importlib import import_module

from gabor_ica_detector.model.errors import DetectorError

_NEEDED = (
    "rclpy",
    "diagnostic_msgs",
    "sensor_msgs",
    "std_srvs",
    "tf2_msgs",
    "vision_msgs",
    "visualization_msgs",
)


def require_ros() -> None:
    """Raise DetectorError unless rclpy and the message packages can be imported."""
    for name in _NEEDED:
        try:
            import_module(name)
        except ImportError as error:
            reason = str(error).splitlines()[0]
            raise DetectorError(
                f"this needs ROS 2's {name} ({reason}): source ROS 2, or use scripts/ros-env"
            ) from error
