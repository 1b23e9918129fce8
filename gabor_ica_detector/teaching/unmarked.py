"""Keep the copies that nobody marked, in frames and background pictures, out of training.

Training takes whatever a backdrop does not mark for background, so unmarked copies would teach a
method to reject its own objects. A pilot detector, fitted to the views alone, looks for them first.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import replace

import cv2
import numpy as np

from gabor_ica_detector.formats.text import listing
from gabor_ica_detector.geometry.boxes import bounds, iou
from gabor_ica_detector.kernels.threads import SERIAL, Workers
from gabor_ica_detector.model.detection import Detection
from gabor_ica_detector.model.library import LibraryContents
from gabor_ica_detector.model.search import Search, SizeRanges
from gabor_ica_detector.model.settings import SizeSettings
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.model.view import Backdrop, View
from gabor_ica_detector.teaching.review import Find
from gabor_ica_detector.teaching.sprites import hull_in_backdrop

SURE = 0.6  # the pilot's score for a copy; what scores less may be a hard negative
FAINT = 0.057  # its score for what may be a copy, where marks are known to be missing
# The pilot takes any blob of the right colour for a plain object. So where under this share of a
# view's edges is found, the odds are divided by so much.
TIGHT, LOOSE_ODDS = 0.55, 16.0
MARKED = 0.4  # the IoU with a mark, or the share of its area under marks, of a marked object
CLEAR = 0.95  # if most copies score more, the pilot is taken to have missed none
CROWD = 3  # copies, among which it may have missed others
WIDESPREAD = 0.2  # the share of a source's pictures with copies, from which all are in doubt
SMALLEST = 16  # pixels of a backdrop; scenes never enlarge a smaller copy to a size that is learned
RIM = 0.06  # of a copy's length is erased round it, for its shadow and its outline's error
FILL_STEP = 4  # pixels: the detail of what replaces it


def without_copies(
    library: LibraryContents, pilot: Find, workers: Workers
) -> tuple[tuple[Backdrop, ...], list[str]]:
    """Return the library's backdrops as training should see them, and notes on what was found.

    Each copy is painted out. Where the pilot has probably missed some, a backdrop also stops
    counting as background for those labels, and is left out if that is all of them. One with no
    marks is left out if it is most: what is pasted on it would teach that its look means an object.
    """
    ranges, views = SizeRanges(library, SizeSettings()), defaultdict(list)
    for view in library.views:
        views[view.backdrop].append(view)

    def unmarked(backdrop: Backdrop) -> list[Detection]:
        side = max(backdrop.shape)
        smallest = ranges.search(round(side / backdrop.scale)).smallest * backdrop.scale
        search = Search.between(max(SMALLEST, smallest), side, len(library.labels))
        found = pilot(backdrop.image, replace(search, least_score=FAINT), SERIAL)
        return _beside_marks(list(map(_discounted, found)), backdrop, views[backdrop.name])

    matches = dict(zip(library.backdrops, workers.map(unmarked, library.backdrops), strict=True))
    suspects, cleaned = _suspects(matches), []
    for backdrop, found in matches.items():
        own, counts = views[backdrop.name], Counter(entry.label for entry in _sure(found))
        doubted = {label for label in counts if counts[label] >= CROWD}
        doubted |= suspects[backdrop.labels] - ({view.label for view in own} - set(counts))
        copies = [entry for entry in found if entry.score >= SURE or entry.label in doubted]
        labels = library.labels if backdrop.labels is None else backdrop.labels
        trusted = tuple(label for label in labels if label not in doubted)
        if not (copies or doubted):
            cleaned.append(backdrop)
        elif trusted and (own or 2 * len(trusted) >= len(labels)):
            image = _painted_out(backdrop, own, copies)
            cleaned.append(replace(backdrop, image=image, labels=trusted))
    return tuple(cleaned), _notes(matches)


def _discounted(entry: Detection) -> Detection:
    if entry.match is None or entry.visible is None or entry.match * entry.visible >= TIGHT:
        return entry
    return replace(entry, score=entry.score / (entry.score + LOOSE_ODDS * (1 - entry.score)))


def _sure(found: list[Detection]) -> list[Detection]:
    return [entry for entry in found if entry.score >= SURE]


def _suspects(matches: dict[Backdrop, list[Detection]]) -> dict[object, set[str]]:
    """For each source, known by its `Backdrop.labels`, the labels that any picture may show.

    There are such if many of its pictures have copies, and many of those were only just found.
    """
    sources: dict[object, list[list[Detection]]] = defaultdict(list)
    for backdrop, found in matches.items():
        sources[backdrop.labels].append(found)
    suspects: dict[object, set[str]] = defaultdict(set)
    for source, pictures in sources.items():
        everything = [entry for found in pictures for entry in found]
        widespread = np.mean([bool(_sure(found)) for found in pictures]) >= WIDESPREAD
        scores = [entry.score for entry in _sure(everything)]
        if widespread and len(scores) >= CROWD and np.quantile(scores, 0.25) < CLEAR:
            suspects[source] = {entry.label for entry in everything}
    return suspects


def _marks(backdrop: Backdrop, views: list[View]) -> tuple[Array, Array]:
    """The mask of a backdrop's objects and crowds, and their (count, 4) boxes."""
    mask, hulls = np.zeros(backdrop.shape, np.uint8), [hull_in_backdrop(v, backdrop) for v in views]
    for hull in hulls:
        cv2.fillConvexPoly(mask, hull.astype(np.int32), 1)
    for x0, y0, x1, y1 in backdrop.ignored:
        cv2.rectangle(mask, (int(x0), int(y0)), (int(x1), int(y1)), 1, cv2.FILLED)
    return mask, np.reshape([*map(bounds, hulls), *backdrop.ignored], (-1, 4))


def _beside_marks(found: list[Detection], backdrop: Backdrop, views: list[View]) -> list[Detection]:
    """Drop the detections of what is marked, under whatever label."""
    marked, boxes = _marks(backdrop, views)

    def is_marked(entry: Detection) -> bool:
        own = cv2.fillPoly(np.zeros_like(marked), [np.array(entry.outline, np.int32)], 1)
        overlap = iou(np.array([entry.box]), boxes).max(initial=0)
        return bool(max(overlap, cv2.mean(marked, own)[0]) > MARKED)

    return [entry for entry in found if not is_marked(entry)]


def _painted_out(backdrop: Backdrop, views: list[View], copies: list[Detection]) -> Array:
    """The backdrop's picture, with the copies filled in from their surroundings."""
    erased = np.zeros(backdrop.shape, np.uint8)
    for entry in copies:
        outline = [np.array(entry.outline, np.int32)]
        cv2.fillPoly(erased, outline, 255)
        cv2.polylines(erased, outline, True, 255, 2 + round(2 * RIM * entry.size))
    size = backdrop.shape[::-1]
    small = tuple(-(-side // FILL_STEP) for side in size)
    image, holes = (
        cv2.resize(layer, small, interpolation=cv2.INTER_AREA) for layer in (backdrop.image, erased)
    )
    filling = cv2.resize(cv2.inpaint(image, holes, 2, cv2.INPAINT_TELEA), size)
    erased[_marks(backdrop, views)[0] > 0] = 0
    return np.where(erased[..., None] > 0, filling, backdrop.image)


def _notes(matches: dict[Backdrop, list[Detection]]) -> list[str]:
    places: dict[str, Counter[str]] = defaultdict(Counter)
    examples: dict[str, str] = {}
    for backdrop, found in matches.items():
        for entry in _sure(found):
            places[entry.label][backdrop.name] += 1
            box = ",".join(f"{value / backdrop.scale:.0f}" for value in entry.box)
            examples.setdefault(entry.label, box)
    return [
        f"{label!r} seems to be unmarked in {listing(list(names))} ({names.total()} in all, the "
        f"first at {examples[label]}). That was learned neither as an example nor as background: "
        "mark it, with a label of its own if it is something else"
        for label, names in places.items()
    ]
