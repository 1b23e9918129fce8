"""What the node and the bag runner share: decoding, tracking, 3D and messages. No ROS."""
