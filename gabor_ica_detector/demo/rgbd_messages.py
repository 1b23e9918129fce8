"""The messages that an RGB-D camera's driver publishes for one frame."""

from __future__ import annotations

from typing import Any

import numpy as np

from gabor_ica_detector.model.types import Array
from gabor_ica_detector.offline.recordings import typestore


def rgbd_messages(header: Any, pixels: Array, depth: Array, matrix: Array) -> dict[str, Any]:
    """`camera_info`, `depth` and `image`, from BGR pixels, float32 metres and a 3x3 K."""
    types = typestore().types

    def image(values: Array, encoding: str) -> Any:
        data = values.ravel().view(np.uint8)
        fields = *values.shape[:2], encoding, 0, values[0].nbytes, data
        return types["sensor_msgs/msg/Image"](header, *fields)

    whole = types["sensor_msgs/msg/RegionOfInterest"](0, 0, 0, 0, False)
    matrices = np.zeros(5), matrix.ravel(), np.eye(3).ravel(), np.c_[matrix, np.zeros(3)].ravel()
    info = types["sensor_msgs/msg/CameraInfo"](
        header, *depth.shape, "plumb_bob", *matrices, 0, 0, whole
    )
    return {"camera_info": info, "depth": image(depth, "32FC1"), "image": image(pixels, "bgr8")}
