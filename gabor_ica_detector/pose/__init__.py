"""From detections in pixels to poses in metres: the camera model, planes and depth."""
