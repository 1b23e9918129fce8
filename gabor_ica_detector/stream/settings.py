"""The settings of a stream of frames."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from gabor_ica_detector.model.errors import SettingError
from gabor_ica_detector.model.options import option, unknown
from gabor_ica_detector.model.settings import bit_depth_option


@dataclass(frozen=True)
class StreamSettings:
    """How frames become messages, in the node and over a bag alike."""

    decoder: str = option("builtin", "what decodes raw images", choices=("builtin", "cv_bridge"))
    bit_depth: int = bit_depth_option(live=True)
    max_rate: float = option(
        0.0, "most frames to search a second, by their stamps; 0: all", low=0, high=1000, live=True
    )
    oriented_boxes: bool = option(False, "publish boxes that turn with the object", live=True)
    tracking: bool = option(False, "follow objects across frames, and give each an id", live=True)
    track_confirm: int = option(
        2, "frames running that show an object before it is reported", low=1, high=100, live=True
    )
    track_keep: float = option(
        0.5, "share of its lowest score that a tracked object needs", low=0, high=1, live=True
    )
    track_hold: float = option(
        0.05, "seconds that a missed object's predicted box is reported", low=0, high=10, live=True
    )
    track_memory: float = option(
        1.0, "seconds that a hidden object keeps its id", low=0, high=3600, live=True
    )
    geometry: str = option(
        "auto",
        "whether images are distorted; auto: rectified if the topic's name says rect",
        choices=("auto", "raw", "rectified"),
        live=True,
    )
    depth_tolerance: float = option(
        0.05, "most seconds between a frame and its depth image", low=0, high=10, live=True
    )
    target_frame: str = option("", "TF frame of the 3D results; empty: the image's")
    tf_max_gap: float = option(
        0.25, "most seconds between two transforms that are interpolated", low=0, high=2, live=True
    )
    table_plane: tuple[float, ...] = option(
        (),
        "range without depth: a,b,c,d of ax+by+cz+d=0 in the results' frame, in metres",
        live=True,
    )
    grasp_offsets: dict[str, tuple[float, ...]] = option(
        {}, "grasp from a pose, as label=x,y,z[,roll,pitch,yaw] in metres and degrees", live=True
    )
    publish_tf: bool = option(True, "publish a TF frame for each object placed in 3D", live=True)
    tf_prefix: str = option("", "start of TF frame names; the node's namespace if unset", live=True)

    def __post_init__(self) -> None:
        plane = self.table_plane
        if plane and (len(plane) != 4 or not any(plane[:3])):
            raise SettingError(f"table_plane must be a,b,c,d of a plane, not {plane}")
        if plane and not (plane[3] or self.target_frame):
            raise SettingError(
                f"table_plane {plane} passes through the camera: set target_frame to its frame"
            )
        for label, offset in self.grasp_offsets.items():
            if len(offset) not in (3, 6):
                raise SettingError(
                    f"grasp_offsets of {label!r} must be x,y,z or x,y,z,roll,pitch,yaw: {offset}"
                )

    def check_labels(self, labels: Sequence[str]) -> None:
        """Raise SettingError for an offset whose label is misspelt, and so would never apply."""
        for label in self.grasp_offsets:
            if label not in labels:
                raise SettingError(f"grasp_offsets has the {unknown('label', label, labels)}")
