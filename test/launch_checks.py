"""A `launch_testing` test of any of the launch files. test_launch.py runs it for each."""

import contextlib
import unittest

import launch_testing.actions
from launch import LaunchDescription
from launch.actions import IncludeLaunchDescription, OpaqueFunction
from launch.launch_description_sources import PythonLaunchDescriptionSource
from sensor_msgs.msg import Image
from std_msgs.msg import Header
from vision_msgs.msg import Detection2DArray

from gabor_ica_detector.demo.scene import draw_frames
from gabor_ica_detector.ros.conversion import image_message
from gabor_ica_detector.ros.session import Session


def generate_test_description():
    def include(context):
        given = context.launch_configurations
        source = PythonLaunchDescriptionSource(given["file"])
        return [IncludeLaunchDescription(source, launch_arguments=list(given.items()))]

    ready = launch_testing.actions.ReadyToTest()
    return LaunchDescription([OpaqueFunction(function=include), ready])


class Running(unittest.TestCase):
    def test_each_camera_gets_tracked_detections(self, test_args):
        frame = image_message(next(draw_frames(1)).pixels, Header(frame_id="camera"))
        with contextlib.closing(Session("checker")) as session:
            for space in test_args.get("cameras", "").split(","):
                self.check(session, f"/{space}".rstrip("/"), None if "bag" in test_args else frame)

    def check(self, session, space, frame):
        found = []
        session.node.create_subscription(
            Detection2DArray, f"{space}/detections", lambda got: found.extend(got.detections), 10
        )
        camera = frame and session.node.create_publisher(Image, f"{space}/eye", 1)
        for _ in range(600):
            if camera:
                camera.publish(frame)
            if session.spin_until(lambda: found, 0.2):
                break
        self.assertTrue(found)
        self.assertTrue(found[0].id)


@launch_testing.post_shutdown_test()
class Stopped(unittest.TestCase):
    def test_the_nodes_exit_with_0(self, proc_info):
        codes = {info.returncode for info in proc_info if "detector_node" in info.process_name}
        self.assertEqual(codes, {0})
