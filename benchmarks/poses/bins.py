"""Pick from rendered bins of 30 copies of one part that has no colours, with depth.

A scene passes if its first three parts in pick order are each within 0.1 diameter of a true pose.
"""

from __future__ import annotations

import argparse
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

import gabor_ica_detector as gid
from gabor_ica_detector.demo.piles import Stage, draw_pile
from gabor_ica_detector.demo.solids import solids, write_solids
from gabor_ica_detector.evaluation.pose_errors import Shape
from gabor_ica_detector.formats.drawing import draw_detections
from gabor_ica_detector.pose.cad.part import parts_of
from gabor_ica_detector.pose.picking import pick_order

COPIES, PICKS, RIGHT = 30, 3, 0.1
FIRST_SEED = 1000


def run(label: str, scenes: int, effort: float, seeds: int, pictures: Path | None) -> None:
    """Teach one part from its STL file, and print its row."""
    with tempfile.TemporaryDirectory() as folder:
        source = write_solids(Path(folder), [label])
        detectors = [
            gid.Detector(gid.teach(source, mesh_unit="mm", effort=effort, seed=seed, threads=1))
            for seed in range(seeds)
        ]
    library = detectors[0].library
    shape = Shape.of(parts_of(library)[label])
    passed, seconds, errors = 0, [], []
    for seed in range(FIRST_SEED, FIRST_SEED + scenes):
        pile = draw_pile([library.meshes[label]] * COPIES, Stage(), seed)
        start = time.process_time()
        found = detectors[seed % seeds].detect(pile.image, camera=pile.matrix, depth=pile.depth)
        seconds.append(time.process_time() - start)
        own = [shape.nearest(one.pose, pile.poses)[1] for one in found]
        picks = pick_order(found)[:PICKS]
        passed += sum(own[at] < RIGHT for at in picks) == PICKS
        errors += own
        if pictures:
            drawn = draw_detections(
                pile.image, [found[at] for at in picks], None, gid.Camera(pile.matrix).project
            )
            cv2.imwrite(str(pictures / f"{label}-{seed}.png"), drawn)
    print(
        f"| {label} | {passed} of {scenes} | {len(errors) / scenes:.1f} "
        f"| {np.mean(np.less(errors, RIGHT)):.1%} | {np.median(errors) * shape.diameter * 1e3:.1f} "
        f"| {1000 * np.median(seconds):.0f} |",
        flush=True,
    )


def main() -> None:
    """Print a Markdown table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=list(solids()), default=list(solids()))
    parser.add_argument("--scenes", type=int, default=40)
    parser.add_argument("--effort", type=float, default=1.0)
    parser.add_argument("--seeds", type=int, default=1, help="libraries that share the scenes")
    parser.add_argument("--draw", type=Path, metavar="DIR", help="draw each scene's picks here")
    arguments = parser.parse_args()
    if arguments.draw:
        arguments.draw.mkdir(parents=True, exist_ok=True)
    print("| part | scenes passed | found in each | of them right | median MSSD, mm | ms |")
    print("|---|--:|--:|--:|--:|--:|")
    for label in arguments.parts:
        run(label, arguments.scenes, arguments.effort, arguments.seeds, arguments.draw)


if __name__ == "__main__":
    main()
