"""Measure the product on drawn grey parts, each taught from one crop, with default settings.

Trays: is every copy found? Look-alikes: is an untaught part left alone? Covered parts: is
`visible` right? The pictures are drawn, so the truth is exact. `--out DIR` saves them.
"""

from __future__ import annotations

import argparse
import json
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from grey_parts import KITS, Kit, Table, match, write_crops

import gabor_ica_detector as gid

Rows = dict[str, float]


def measure(kit: Kit, folder: Path, seed: int = 0) -> Rows:
    """Teach the kit, and return each figure in percent."""
    rng = np.random.default_rng(seed)
    detector = gid.Detector(gid.teach(write_crops(kit, folder / "teach", rng)))
    rows: Rows = {}
    counts: list[tuple[int, int]] = []  # right detections, and all detections

    def look(name: str, table: Table) -> list[gid.Detection]:
        frame = table.photograph()
        cv2.imwrite(str(folder / f"{name}.png"), frame)
        return list(detector.detect(frame))

    def recall(name: str, label: str, tables: list[Table]) -> None:
        seen = [(look(f"{name} {at}", table), table) for at, table in enumerate(tables)]
        hits = [match(found, label, b) for found, table in seen for b in table.boxes]
        right = len({id(hit) for hit in hits if hit is not None})
        rows[f"found: {name} ({len(hits)})"] = 100 * right / len(hits)
        counts.append((right, sum(len(found) for found, _ in seen)))

    for label, drawing in kit.taught.items():
        recall(label, label, [Table(640, 480, rng).scatter(drawing, 4, 99) for _ in range(8)])
    part = kit.taught[kit.tray]
    recall("full tray", kit.tray, [Table(640, 480, rng).scatter(part, 999, 3000)])
    recall("large tray", kit.tray, [Table(1600, 1200, rng).scatter(part, 999, 12000)])
    right, reported = np.sum(counts, axis=0)
    rows["wrong: of all those reported"] = 100 * float(1 - right / max(reported, 1))
    for name, drawing in kit.look_alikes.items():
        tables = [Table(640, 480, rng).scatter(drawing, 4, 99) for _ in range(8)]
        reported = sum(len(look(f"{name} {at}", table)) for at, table in enumerate(tables))
        rows[f"accepted: {name}"] = 100 * reported / sum(len(table.boxes) for table in tables)

    errors = []
    for at in range(60):
        table = Table(640, 480, rng)
        table.lay(part, 320, 240, rng.uniform(0, 360))
        table.lay(part, *rng.integers((285, 205), (355, 275)), rng.uniform(0, 360), 10**6)
        shown = (table.owners == 0).sum() / table.areas[0]
        if 0.55 < shown < 0.85:
            under = match(look(f"covered {at}", table), kit.tray, table.boxes[0])
            errors.append(abs(under.visible - shown) if under else np.nan)
    rows[f"found: covered ({len(errors)})"] = 100 * float(np.isfinite(errors).mean())
    rows["error: visible, median"] = 100 * float(np.nanmedian(errors))

    frames = [
        Table(640, 480, rng).scatter(part, count, 3000).photograph() for count in (4, 999) * 5
    ]
    times = []
    for frame in frames * 3:
        start = time.perf_counter()
        detector.detect(frame)
        times.append(time.perf_counter() - start)
    rows["time: a full tray, to four parts"] = 100 * float(
        np.median(times[1::2]) / np.median(times[::2])
    )
    return rows


def main() -> None:
    """Print the figures as a Markdown table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kit", choices=KITS, default="fasteners")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, metavar="DIR", help="keep the pictures here")
    parser.add_argument("--json", type=Path, metavar="OUT", help="also write the results here")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        rows = measure(KITS[args.kit](), args.out or Path(scratch), args.seed)
    print("| figure | % |\n|---|--:|")
    for name, value in rows.items():
        print(f"| {name} | {value:.0f} |")
    if args.json:
        args.json.write_text(json.dumps(rows, indent=2) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
