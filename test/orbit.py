"""A video from a camera that circles a printed carton, with the carton's true boxes."""

import cv2
import numpy as np

import gabor_ica_detector as gid
from gabor_ica_detector.geometry.boxes import bounds

COLOURS = (40, 60, 200), (190, 120, 30), (40, 190, 220), (150, 50, 140), (60, 150, 50)
SQUARE = np.float32([(0, 0), (1, 0), (1, 1), (0, 1)])
CORNERS = np.array([(x, y, z) for z in (0, 1.3) for x, y in (SQUARE - 0.5) * (1.4, 0.7)])
SIDES = [(n, (n + 1) % 4, (n + 1) % 4 + 4, n + 4) for n in range(4)] + [(4, 5, 6, 7)]


def orbit(floor, azimuths, colours=COLOURS):
    """Yield a 320x240 `Picture` for each azimuth in degrees. The carton stands on `floor`."""
    prints = [np.full((64, 64, 3), colour, np.uint8) for colour in colours]
    for letter, face in zip("ABKRX", prints, strict=True):
        cv2.putText(face, letter, (14, 48), 0, 1.6, (240, 240, 240), 4)
    rng = np.random.default_rng(0)
    for number, turn in enumerate(np.radians(azimuths)):
        eye = np.array([np.sin(turn), -np.cos(turn), 0.9]) * (4.5 + np.sin(2 * turn))
        forward = np.array([0.6 * np.sin(3 * turn), 0, 0.6]) - eye
        axes = np.array([right := np.cross(forward, (0, 0, 1)), np.cross(forward, right), forward])
        axes /= np.linalg.norm(axes, axis=1, keepdims=True)

        def seen(points, eye=eye, axes=axes):
            local = (points - eye) @ axes.T
            return np.float32(400 * local[:, :2] / local[:, 2:] + (160, 120))

        def draw(image, quad, frame, border):
            warp = cv2.getPerspectiveTransform(SQUARE * np.float32(image.shape[1::-1]), quad)
            return cv2.warpPerspective(image, warp, (320, 240), frame, borderMode=border)

        pixels = draw(floor, seen(np.c_[8 * SQUARE - 4, np.zeros(4)]), None, cv2.BORDER_REFLECT)
        for side, face in zip(SIDES, prints, strict=True):
            quad = seen(CORNERS[list(side)])
            if cv2.contourArea(quad, True) < -1:
                pixels = draw(face, quad, pixels, cv2.BORDER_TRANSPARENT)
        pixels = (pixels + rng.normal(0, 2, pixels.shape)).clip(0, 255).astype(np.uint8)
        box = tuple(bounds(seen(CORNERS)).round(1).tolist())
        yield gid.Picture(f"{number:03}", pixels, (gid.Annotation("carton", box),))
