"""Decides which images are searched, and decodes only those."""

from __future__ import annotations

import copy
from typing import Any, NamedTuple

from gabor_ica_detector.formats.bit_depth import SteadyBitDepth
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.stream.pixels import decode_image
from gabor_ica_detector.stream.settings import StreamSettings
from gabor_ica_detector.stream.timing import FrameClock, stamp_of


class DecodedFrame(NamedTuple):
    """An image to search."""

    pixels: Array
    elapsed: float
    """Seconds since the last one."""
    restarted: bool
    """Whether time has jumped back."""


class Intake:
    """Applies the rate limit, notices when time jumps back, and decodes."""

    def __init__(self) -> None:
        self._clock = FrameClock()
        self.bit_depth = SteadyBitDepth()

    def admit(
        self, message: Any, settings: StreamSettings, requested: bool = False
    ) -> DecodedFrame | None:
        """Return None if `max_rate` passes the image over, or raise InputError if it is bad.

        A `requested` image is never passed over.
        """
        # A bad frame's stamp is not to be trusted either, so it leaves the clock as it was.
        stamp, clock = stamp_of(message), copy.copy(self._clock)
        restarted, admitted = clock.jumped_back(stamp), None
        if (elapsed := clock.advance(stamp, 0 if requested else settings.max_rate)) is not None:
            pixels = decode_image(message, settings.decoder, settings.bit_depth, self.bit_depth)
            admitted = DecodedFrame(pixels, elapsed, restarted)
        self._clock = clock
        return admitted
