"""The fields of the published message types that a bare ROS 2 or `rosbags` may lack.

They give the type hashes of `vision_msgs` 4.1.1 and `tf2_msgs`. The bag writer registers them, and
`scripts/ros-env` generates packages from them. On a robot the real packages are used.
"""

_HEADER = "std_msgs/Header header"
_RESULTS = "vision_msgs/ObjectHypothesisWithPose[] results"

_VISION = {
    "BoundingBox2D": ("vision_msgs/Pose2D center", "float64 size_x", "float64 size_y"),
    "BoundingBox3D": ("geometry_msgs/Pose center", "geometry_msgs/Vector3 size"),
    "Detection2D": (_HEADER, _RESULTS, "vision_msgs/BoundingBox2D bbox", "string id"),
    "Detection2DArray": (_HEADER, "vision_msgs/Detection2D[] detections"),
    "Detection3D": (_HEADER, _RESULTS, "vision_msgs/BoundingBox3D bbox", "string id"),
    "Detection3DArray": (_HEADER, "vision_msgs/Detection3D[] detections"),
    "LabelInfo": (_HEADER, "vision_msgs/VisionClass[] class_map", "float32 threshold"),
    "ObjectHypothesis": ("string class_id", "float64 score"),
    "ObjectHypothesisWithPose": (
        "vision_msgs/ObjectHypothesis hypothesis",
        "geometry_msgs/PoseWithCovariance pose",
    ),
    "Point2D": ("float64 x", "float64 y"),
    "Pose2D": ("vision_msgs/Point2D position", "float64 theta"),
    "VisionClass": ("uint16 class_id", "string class_name"),
    "VisionInfo": (_HEADER, "string method", "string database_location", "int32 database_version"),
}

DEFINITIONS: dict[str, str] = {
    **{f"vision_msgs/msg/{name}": "\n".join(fields) + "\n" for name, fields in _VISION.items()},
    "tf2_msgs/msg/TFMessage": "geometry_msgs/TransformStamped[] transforms\n",
}
"""The text of each type's `.msg` file."""
