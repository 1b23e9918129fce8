"""Ask the detector for the next part to pick, as a robot's program would before each move.

Start the node with `target_frame:=base_link on_demand:=true`, and then run this.
"""

import json
import sys

import rclpy
from geometry_msgs.msg import Point, PoseStamped, Quaternion
from rclpy.node import Node
from std_srvs.srv import Trigger


def next_pick(node: Node) -> tuple[str, PoseStamped] | None:
    """Return the label and the grasp pose of the best part to pick, or None if there is none."""
    client = node.create_client(Trigger, "gabor_ica_detector/detect")
    if not client.wait_for_service(timeout_sec=30):
        raise RuntimeError("the detector is not running")
    call = client.call_async(Trigger.Request())
    rclpy.spin_until_future_complete(node, call, timeout_sec=60)
    node.destroy_client(client)
    if not (call.done() and call.result().success):
        raise RuntimeError(call.result().message if call.done() else "the detector did not answer")
    answer = json.loads(call.result().message)
    if not answer["grasps"]:
        return None
    grasp, goal = answer["grasps"][0], PoseStamped()
    goal.header.frame_id = answer["frame_id"]
    goal.header.stamp.sec, goal.header.stamp.nanosec = divmod(answer["stamp"], 10**9)
    goal.pose.position = Point(**dict(zip("xyz", grasp["position"], strict=True)))
    goal.pose.orientation = Quaternion(**dict(zip("xyzw", grasp["orientation"], strict=True)))
    return grasp["label"], goal


if __name__ == "__main__":
    rclpy.init(args=sys.argv)
    print(next_pick(Node("picker")) or "nothing to pick")
