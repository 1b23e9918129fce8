"""SIFT or ORB keypoints, a ratio test, pose clustering and RANSAC (Lowe, IJCV 2004)."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from tasks import Detection

from peers.models import frame_scale, load_models, resize
from peers.verify import colour_agreement, colour_samples, suppress

MARGIN = 32
EUCLIDEAN, HAMMING = 1, 9  # FLANN's distance types


@dataclass(frozen=True)
class Settings:
    """How keypoints are found, matched and verified."""

    binary: bool  # ORB rather than SIFT
    size: float = 200  # frames shrink until the median object is this large
    keypoints: int = 4000
    contrast: float = 0.01  # SIFT's contrast threshold, or ORB's FAST threshold
    patch: int = 19  # ORB only
    neighbours: int = 6
    ratio: float = 0.95
    tolerance: float = 0.06  # RANSAC's, as a share of the object's size
    inliers: int = 2
    clusters: int = 400  # the strongest pose clusters that are verified
    colour: float = 4.0  # exponent of the colour check


SIFT = Settings(binary=False)
ORB = Settings(binary=True, keypoints=3000, contrast=7, neighbours=3)


class Keypoints:
    """One index of all views' descriptors; each cluster of matches may become an instance."""

    def __init__(self, source: Path, settings: Settings) -> None:
        self.settings = settings
        models = load_models(source)
        self._scale = frame_scale(models, settings.size)
        if settings.binary:
            self._finder = cv2.ORB.create(
                settings.keypoints,
                edgeThreshold=settings.patch,
                patchSize=settings.patch,
                fastThreshold=int(settings.contrast),
            )
            index, norm = {"algorithm": 5, "branching": 16, "trees": 4, "leaf_size": 32}, HAMMING
        else:
            self._finder = cv2.SIFT.create(settings.keypoints, 3, settings.contrast, 20)
            index, norm = {"algorithm": 1, "trees": 4}, EUCLIDEAN
        self._models = [
            m.posed(0, self._scale * (1 if m.in_scene else min(1, 2 * m.expected / m.size)), MARGIN)
            for m in models
        ]
        described = [self._describe(model.image, model.mask) for model in self._models]
        self._keys = np.concatenate([keys for keys, _ in described])
        self._owner = np.repeat(np.arange(len(models)), [len(keys) for keys, _ in described])
        self._label = np.unique([m.label for m in models], return_inverse=True)[1][self._owner]
        self._centres = np.array([(m.box[:2] + m.box[2:]) / 2 for m in self._models])
        self._sizes = np.array([model.size for model in self._models])
        self._samples = [colour_samples(model) for model in self._models]
        self._descriptors = np.concatenate([d for keys, d in described if len(keys)])
        cv2.setRNGSeed(0)
        self._index = cv2.flann.Index(self._descriptors, index, norm)

    def detect(self, bgr: np.ndarray) -> list[Detection]:
        """Find the taught objects in a frame."""
        frame = resize(bgr, self._scale)
        keys, descriptors = self._describe(frame, None)
        if not len(keys):
            return []
        seen, taught, weights = self._match(descriptors)
        found = []
        for cluster in self._clusters(keys[seen], taught, weights):
            view = self._owner[taught[cluster[0]]]
            fit = self._fit(self._keys[taught[cluster]], keys[seen[cluster]], view)
            if fit is not None:
                warp, inliers = fit
                outline = self._models[view].outline @ warp[:, :2].T + warp[:, 2]
                points, colours = self._samples[view]
                found.append(
                    (
                        self._models[view].label,
                        weights[cluster[inliers]].sum(),
                        np.concatenate([outline.min(axis=0), outline.max(axis=0)]),
                        (points @ warp[:, :2].T + warp[:, 2]).astype(int),
                        colours,
                    )
                )
        if not found:
            return []
        support, boxes, points, colours = (np.array([f[i] for f in found]) for i in range(1, 5))
        support = support * colour_agreement(frame, points, colours) ** self.settings.colour
        boxes = boxes.clip(0, frame.shape[1::-1] * 2) / self._scale
        return suppress([f[0] for f in found], support / (1 + support), boxes)

    def _describe(self, bgr: np.ndarray, mask: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """Return rows of x, y, size and angle in radians, and their descriptors."""
        points, descriptors = self._finder.detectAndCompute(
            cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY), mask
        )
        keys = np.array([(*p.pt, p.size, p.angle) for p in points], np.float32).reshape(-1, 4)
        keys[:, 3] *= np.pi / 180
        if len(keys) and not self.settings.binary:  # RootSIFT
            descriptors = np.sqrt(descriptors / (descriptors.sum(axis=1, keepdims=True) + 1e-6))
        return keys, descriptors

    def _match(self, descriptors: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Ratio test against the farthest of a few neighbours, as other views repeat a point."""
        count = min(self.settings.neighbours, len(self._keys))
        nearest, distance = self._index.knnSearch(descriptors, count, params={"checks": 48})
        distance = np.where(nearest < 0, 0, distance).astype(np.float32)
        if not self.settings.binary:
            distance = np.sqrt(distance)
        ratio = distance / (distance.max(axis=1, keepdims=True) + 1e-6)
        seen, rank = np.nonzero((ratio < self.settings.ratio) & (nearest >= 0))
        return seen, nearest[seen, rank], 1 - ratio[seen, rank]

    def _clusters(
        self, keys: np.ndarray, taught: np.ndarray, weights: np.ndarray
    ) -> list[np.ndarray]:
        """Group the matches that put the same view in about the same pose, strongest first."""
        views, origin = self._owner[taught], self._keys[taught]
        pose = keys[:, 2] / origin[:, 2] * np.exp(1j * (keys[:, 3] - origin[:, 3]))
        arm = (self._centres[views] - origin[:, :2]) @ (1, 1j)
        centre = keys[:, :2] @ (1, 1j) + pose * arm
        usable = np.flatnonzero((abs(pose) > 0.25) & (abs(pose) < 4))
        usable = usable[np.argsort(views[usable], kind="stable")]
        clusters = []
        for group in np.split(usable, np.flatnonzero(np.diff(views[usable])) + 1):
            if len(group) < self.settings.inliers:
                continue
            here, turn = centre[group].astype(np.complex64), pose[group].astype(np.complex64)
            reach = abs(turn)[:, None]
            near = abs(here[:, None] - here) < 0.3 * self._sizes[views[group[0]]] * reach
            near &= abs(turn[:, None] - turn) < 0.5 * reach
            votes, free = near @ weights[group], near.sum(axis=1) >= self.settings.inliers
            while free.any():
                best = np.argmax(votes * free)
                clusters.append((votes[best], group[near[best]]))
                free &= ~near[best]
        clusters.sort(key=lambda cluster: -cluster[0])
        return [members for _, members in clusters[: self.settings.clusters]]

    def _fit(
        self, taught: np.ndarray, seen: np.ndarray, view: int
    ) -> tuple[np.ndarray, np.ndarray] | None:
        """Fit a similarity; return it with its inliers, or None."""
        zoom = float(seen[:, 2].sum() / taught[:, 2].sum())
        source, target = taught[:, :2].copy(), seen[:, :2].copy()
        limit = max(3.0, self.settings.tolerance * self._sizes[view] * zoom)
        if np.ptp(source, axis=0).max() < 0.25 * self._sizes[view]:
            # Points this close together fix the pose worse than their own sizes and angles do.
            turn = np.angle(np.exp(1j * (seen[:, 3] - taught[:, 3])).sum())
            warp = cv2.getRotationMatrix2D((0, 0), -float(np.degrees(turn)), zoom)
            warp[:, 2] = target.mean(axis=0) - warp[:, :2] @ source.mean(axis=0)
            inliers = np.arange(len(source)) < 2
        else:
            warp, inliers = cv2.estimateAffinePartial2D(
                source, target, None, cv2.RANSAC, limit, 200
            )
        if warp is None or not 0.4 < np.linalg.det(warp[:, :2]) / zoom**2 < 2.5:
            return None
        return warp, np.flatnonzero(inliers)
