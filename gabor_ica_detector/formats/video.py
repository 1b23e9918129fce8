"""Video files, through OpenCV's FFmpeg."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import cv2
import numpy as np

from gabor_ica_detector.formats.atomic import atomic_output
from gabor_ica_detector.formats.decoding import quiet_opencv
from gabor_ica_detector.formats.reading import check_file
from gabor_ica_detector.model.errors import DetectorError, InputError
from gabor_ica_detector.model.types import Array

CODECS = {".mp4": "mp4v", ".mov": "mp4v", ".mkv": "mp4v", ".avi": "MJPG"}
"""The suffixes that can be written."""

_SUFFIXES = {*CODECS, ".m4v", ".webm", ".mpg", ".mpeg", ".mts", ".wmv", ".ogv"}
_USUAL_RATE = 30.0  # frames a second, where a file or the stamps do not tell
_RATE_LIMITS = 0.1, 240  # frames a second that are written
_RATE_FRAMES = 9  # whose median interval sets the rate
# A phone's edit hides frames that the file still counts: up to a second of them.
_MOST_HIDDEN_FRAMES, _MOST_HIDDEN_SHARE = 60, 0.1


def is_video(path: Path) -> bool:
    """Tell whether a file's name is that of a video."""
    return path.suffix.lower() in _SUFFIXES


class Video:
    """A video to be read."""

    def __init__(self, path: Path) -> None:
        check_file(path, sys.maxsize)
        self.path = path
        with self._opened() as capture:
            self.count = max(0, int(capture.get(cv2.CAP_PROP_FRAME_COUNT)))
            """The frames that the file claims to have, which some formats only estimate."""

    def __iter__(self) -> Iterator[tuple[int, Array]]:
        """Yield each frame's time in nanoseconds, and its BGR uint8 pixels, (height, width, 3)."""
        with self._opened() as capture:
            period, last = round(1e9 / (capture.get(cv2.CAP_PROP_FPS) or _USUAL_RATE)), None
            while (frame := capture.read())[0]:
                stamp = max(0, round(1e6 * capture.get(cv2.CAP_PROP_POS_MSEC)))
                # OpenCV 4 gives 0 for the last few frames.
                last = stamp if last is None or stamp > last else last + period
                yield last, frame[1]

    def is_cut(self, frames: int) -> bool:
        """Tell whether too few frames were read."""
        counted = self.path.suffix.lower() in (".mp4", ".mov", ".m4v", ".avi")
        hidden = min(int(_MOST_HIDDEN_SHARE * self.count), _MOST_HIDDEN_FRAMES)
        return not frames or (counted and frames < self.count - hidden)

    @contextmanager
    def _opened(self) -> Iterator[cv2.VideoCapture]:
        with quiet_opencv():
            # An absolute path cannot be taken for a network address.
            capture = cv2.VideoCapture(os.path.abspath(self.path), cv2.CAP_FFMPEG)
        try:
            if not capture.isOpened():
                raise InputError(f"{self.path} is damaged or is not a video")
            yield capture
        finally:
            capture.release()


@contextmanager
def video_writer(path: Path) -> Iterator[Callable[[Array, int | None], None]]:
    """Yield a function of BGR pixels and a stamp. The first frames set the size and the rate."""
    with atomic_output(path) as scratch:
        with closing(_Encoder(scratch, path)) as encoder:
            yield encoder.write
            encoder.flush()
        if not encoder.count:
            raise DetectorError(f"cannot write {path}: no frames")
        if Video(scratch).count < encoder.count - 1:  # OpenCV does not report a failed write.
            raise DetectorError(f"cannot write {path}: is the disk full?")


class _Encoder:
    """Holds the first frames back, until their stamps tell the rate."""

    def __init__(self, scratch: Path, path: Path) -> None:
        self._scratch, self._path = scratch, path
        self._writer = cv2.VideoWriter()
        self._waiting: list[tuple[Array, int]] = []
        self._size = 0, 0
        self.count = 0

    def write(self, pixels: Array, stamp: int | None) -> None:
        self._waiting.append((pixels, stamp or 0))
        self.count += 1
        if self.count >= _RATE_FRAMES:
            self.flush()

    def flush(self) -> None:
        if self._waiting and not self._writer.isOpened():
            self._open()
        for pixels, _ in self._waiting:
            fits = pixels.shape[1::-1] == self._size
            self._writer.write(pixels if fits else cv2.resize(pixels, self._size))
        self._waiting.clear()

    def close(self) -> None:
        self._writer.release()

    def _open(self) -> None:
        frames, stamps = zip(*self._waiting, strict=True)
        height, width = frames[0].shape[:2]
        self._size = width + width % 2, height + height % 2  # The codecs need even sides.
        period = np.median(np.diff(stamps)) if len(stamps) > 1 else 0
        rate = float(np.clip(round(1e9 / period, 2), *_RATE_LIMITS)) if period > 0 else _USUAL_RATE
        codec = cv2.VideoWriter.fourcc(*CODECS[self._path.suffix.lower()])
        with quiet_opencv():
            if not self._writer.open(str(self._scratch), cv2.CAP_FFMPEG, codec, rate, self._size):
                raise DetectorError(f"cannot write {self._path}: OpenCV has no encoder for it")
