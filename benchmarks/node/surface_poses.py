"""Measure the poses of flat parts on a tilted table, at 0.5 m with 1 mm of depth noise.

    python benchmarks/node/surface_poses.py demo-output/parts.gica [SCENES]

The library is the demo's, taught from one head-on picture of each part.
"""

import math
import sys
import time

import numpy as np

import gabor_ica_detector as gid
from gabor_ica_detector.demo.workcell import CAMERA, photograph, random_scene


def measure(detector: gid.Detector, tilt: float, scenes: int) -> None:
    """Print the median and the worst errors at one tilt, in degrees."""
    errors, added, random = [], 0.0, np.random.default_rng(1000 + tilt)
    for seed in range(scenes):
        parts, viewpoint = random_scene(math.radians(tilt), random)
        pixels, depth = photograph(parts, viewpoint, seed)
        flat = detector.detect(pixels)
        start = time.process_time()
        posed = detector.add_poses(flat, pixels, CAMERA, depth, None)
        added += time.process_time() - start
        for part in parts:
            poses = [one.pose for one in posed if one.label == part.label and one.pose is not None]
            if poses:
                error = np.linalg.solve(part.true_pose(detector.library), viewpoint @ poses[0])
                angles = math.acos(min(error[2, 2], 1)), abs(math.atan2(error[1, 0], error[0, 0]))
                errors.append((1000 * np.linalg.norm(error[:3, 3]), *np.degrees(angles)))
    figures = zip(np.median(errors, axis=0), np.max(errors, axis=0), strict=True)
    place, normal, turn = (f"{median:.1f} / {worst:.1f}" for median, worst in figures)
    print(
        f"tilt {tilt}: {len(errors)} of {3 * scenes} found; place {place} mm, normal {normal} and"
        f" turn {turn} degrees; {1000 * added / len(errors):.1f} ms an object"
    )


if __name__ == "__main__":
    for degrees in (0, 15, 30, 45):
        library = gid.Library.load(sys.argv[1])
        measure(gid.Detector(library), degrees, int(sys.argv[2]) if sys.argv[2:] else 40)
