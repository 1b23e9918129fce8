"""A depth picture as a grid of points with normals, and oriented samples of it."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from gabor_ica_detector.kernels.compilation import kernel, leaf
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.pose.cad.vectors import Lens, dot, minus, plus, triple, unit

NORMAL, PLANE = 3, 6  # a cell's row: x, y, z, its normal, and how far its flat region extends
IS_EDGE = 6  # a sample's row: x, y, z, its normal, and 1 if that is an edge's outward direction
CELLS_ACROSS = 48  # of the grid at most, over the smallest part at the frame's median range
MOST_CELLS = 320_000
STEEPEST = 3.0  # the slope beyond which neighbouring depths are taken for two surfaces
WARP = 0.002  # of the range: how far a depth camera bends a plane
FLAT_COSINE = 0.8  # between a cell's normal and that of its flat region


class DepthMap(NamedTuple):
    """Every `stride`th pixel of a depth picture."""

    cells: Array
    """(rows, columns, 7) float32, in metres; z is 0 where it is unknown."""
    lens: Lens
    """Of the grid, not of the picture."""
    noise: float
    """The standard deviation of a depth, over the square of that depth."""


def grid_stride(depth: Array, lens: Lens, radius: float) -> int:
    """Pixels between the cells that resolve a part of this radius; 0 if there is no depth."""
    some = depth[::8, ::8]
    some = some[(some > 0) & (some < np.inf)]
    if not some.size:
        return 0
    wanted = math.ceil(2 * radius * lens[0] / float(np.median(some)) / CELLS_ACROSS)
    return max(min(wanted, min(depth.shape) // 100), math.ceil(math.sqrt(depth.size / MOST_CELLS)))


def depth_map(depth: Array, lens: Lens, stride: int) -> DepthMap:
    """Fit a plane round each cell of a picture in metres, and grow the flat regions."""
    grid = depth[::stride, ::stride].astype(np.float32)
    grid[~((grid > 0) & (grid < np.inf))] = 0
    fx, fy, cx, cy = (float(value) / stride for value in lens)
    # A second difference of independent noise has six times its variance.
    left, middle, right = grid[::4, :-4], grid[::4, 2:-2], grid[::4, 4:]
    known = (left > 0) & (middle > 0) & (right > 0)
    bends = np.abs(left + right - 2 * middle)[known] / middle[known] ** 2
    noise = float(np.quantile(bends, 0.68)) / math.sqrt(6) if len(bends) else 0.0
    result = DepthMap(np.zeros((*grid.shape, 7), np.float32), (fx, fy, cx, cy), noise)
    _fit_planes(np.pad(grid, 2), result)
    _grow_flat_regions(result)
    return result


@leaf
def uncertainty(scene: DepthMap, z: float, sigmas: float) -> float:
    """How far, in metres, a cell at depth `z` may lie from the surface, with so much noise."""
    return (WARP + sigmas * scene.noise * z) * z


@kernel
def _fit_planes(padded: Array, scene: DepthMap) -> None:
    """Least squares over the 5x5 cells round each, less those beyond a step in depth."""
    cells, (fx, fy, cx, cy) = scene.cells, scene.lens
    width = cells.shape[1]
    sums = np.empty((9, width), np.float32)
    count, su, sv, suu, suv, svv = sums[0], sums[1], sums[2], sums[3], sums[4], sums[5]
    sz, suz, svz = sums[6], sums[7], sums[8]
    noise = np.float32(4 * scene.noise)
    for y in range(cells.shape[0]):
        sums[:] = 0
        own = padded[y + 2, 2:]
        for down in range(-2, 3):
            for right in range(-2, 3):
                other, u, v = padded[y + 2 + down, 2 + right :], np.float32(right), np.float32(down)
                slope = np.float32(STEEPEST * math.hypot(right, down) / fx + 1e-6)
                for x in range(width):
                    rise = other[x] - own[x]
                    weight = np.float32(abs(rise) < own[x] * (slope + noise * own[x]))
                    count[x] += weight
                    sz[x] += weight * rise
                    suz[x] += weight * rise * u
                    svz[x] += weight * rise * v
                for x in range(width):
                    weight = np.float32(abs(other[x] - own[x]) < own[x] * (slope + noise * own[x]))
                    su[x] += weight * u
                    sv[x] += weight * v
                    suu[x] += weight * u * u
                    suv[x] += weight * u * v
                    svv[x] += weight * v * v
        for x in range(width):
            if count[x] < 4:
                continue
            mu, mv, mz = su[x] / count[x], sv[x] / count[x], sz[x] / count[x]
            uu, uv, vv = suu[x] - mu * su[x] + 0.1, suv[x] - mu * sv[x], svv[x] - mv * sv[x] + 0.1
            uz, vz, scale = suz[x] - mu * sz[x], svz[x] - mv * sz[x], 1 / (uu * vv - uv * uv)
            along, downward = (vv * uz - uv * vz) * scale, (uu * vz - uv * uz) * scale
            z = own[x] + (mz - along * mu - downward * mv) / 2  # all of it would round off corners
            normal = unit((along * fx, downward * fy, -z - along * (x - cx) - downward * (y - cy)))
            cells[y, x, 0], cells[y, x, 1], cells[y, x, 2] = (x - cx) * z / fx, (y - cy) * z / fy, z
            for axis in range(3):
                cells[y, x, NORMAL + axis] = normal[axis]


@kernel
def _grow_flat_regions(scene: DepthMap) -> None:
    """Flood each region that stays near its own mean plane, and note its diameter in its cells."""
    cells = scene.cells
    height, width = cells.shape[:2]
    queue = np.empty((height * width, 2), np.int32)
    for top in range(height):
        for left in range(width):
            if cells[top, left, 2] == 0 or cells[top, left, PLANE] != 0:
                continue
            queue[0, 0], queue[0, 1], cells[top, left, PLANE] = top, left, -1
            done, count = 0, 1
            centre = facing = normal = (0.0, 0.0, 0.0)
            while done < count:
                y, x = np.int64(queue[done, 0]), np.int64(queue[done, 1])
                point, own = triple(cells, y, x, 0), triple(cells, y, x, NORMAL)
                done += 1
                share = 1 / min(done, 3000)  # forgets slowly, to follow a warped table
                centre, facing = plus(centre, minus(point, centre), share), plus(facing, own, 1.0)
                if done < 32 or done % 16 == 0:
                    normal = unit(facing)
                reach = uncertainty(scene, point[2], 2.0)
                for v, u in ((y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1)):
                    if (
                        0 <= v < height
                        and 0 <= u < width
                        and cells[v, u, PLANE] == 0
                        and dot(triple(cells, v, u, NORMAL), normal) > FLAT_COSINE
                        and abs(dot(minus(triple(cells, v, u, 0), centre), normal)) < reach
                    ):
                        queue[count, 0], queue[count, 1], cells[v, u, PLANE] = v, u, -1
                        count += 1
            furthest = 1e-12
            for at in range(count):
                gap = minus(triple(cells, queue[at, 0], queue[at, 1], 0), centre)
                furthest = max(furthest, dot(gap, gap))
            for at in range(count):
                cells[queue[at, 0], queue[at, 1], PLANE] = 2 * math.sqrt(furthest)


@kernel
def oriented_samples(scene: DepthMap, spacing: float, widest: float) -> Array:
    """(n, 7) float32 samples of the surfaces and of their occluding edges, one to a voxel.

    Flat regions wider than `widest` are background, and so is whatever is too far away for a
    voxel of side `spacing` to span a cell.
    """
    cells = scene.cells
    height, width = cells.shape[:2]
    slots = np.full(1 << 17, -1, np.int32)
    keys, sums = np.empty(1 << 16, np.int64), np.empty((1 << 16, 8), np.float32)
    count, furthest = 0, spacing * scene.lens[0]
    for y in range(2, height - 2):
        for x in range(2, width - 2):
            z = cells[y, x, 2]
            if not 0 < z < furthest or cells[y, x, PLANE] > widest or count + 2 > len(keys):
                continue
            point = triple(cells, y, x, 0)
            voxel = 0
            for axis in range(3):
                voxel = (voxel << 18) + int(point[axis] / spacing + (1 << 17))
            right, down = _outwards(scene, y, x, widest)
            for is_edge in range(2 if right or down else 1):
                key = 8 * voxel + is_edge * (4 + (right > 0) + 2 * (down > 0))
                slot = (key * 0x1E3779B97F4A7C15 >> 40) & (len(slots) - 1)
                while slots[slot] >= 0 and keys[slots[slot]] != key:
                    slot = (slot + 1) & (len(slots) - 1)
                if slots[slot] < 0:
                    slots[slot], keys[count], sums[count] = count, key, 0
                    count += 1
                row, normal = slots[slot], triple(cells, y, x, NORMAL)
                if is_edge:
                    normal = unit((right, down, -(right * point[0] + down * point[1]) / z))
                for axis in range(3):
                    sums[row, axis] += point[axis]
                    sums[row, NORMAL + axis] += normal[axis]
                sums[row, IS_EDGE] = is_edge
                sums[row, 7] += 1
    samples, kept = np.empty((count, 7), np.float32), 0
    for row in range(count):
        across = furthest * sums[row, 7] / sums[row, 2]  # cells along a voxel's side
        if sums[row, 7] >= (0.3 * across if sums[row, IS_EDGE] else 0.15 * across**2):
            normal = unit(
                (np.float64(sums[row, 3]), np.float64(sums[row, 4]), np.float64(sums[row, 5]))
            )
            for axis in range(3):
                samples[kept, axis] = sums[row, axis] / sums[row, 7]
                samples[kept, NORMAL + axis] = normal[axis]
            samples[kept, IS_EDGE] = sums[row, IS_EDGE]
            kept += 1
    return samples[:kept]


@leaf
def _outwards(scene: DepthMap, y: int, x: int, widest: float) -> tuple[float, float]:
    """The way in which a cell's surface ends in front of something else; 0, 0 if it does not."""
    cells = scene.cells
    z = cells[y, x, 2]
    jump = z * STEEPEST / scene.lens[0] + uncertainty(scene, z, 2.0)
    ends = False
    for v, u in ((y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1)):
        ends |= not 0 < cells[v, u, 2] < z + jump or cells[v, u, PLANE] > widest
    right = down = 0.0
    if ends:
        for v in range(y - 2, y + 3):
            for u in range(x - 2, x + 3):
                if not 0 < cells[v, u, 2] < z + 1.5 * jump or cells[v, u, PLANE] > widest:
                    right, down = right + u - x, down + v - y
                elif cells[v, u, 2] < z - 2 * jump:
                    return 0.0, 0.0
    return (right, down) if right**2 + down**2 >= 25 else (0.0, 0.0)
