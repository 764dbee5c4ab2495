"""A pinhole camera."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simgap.simulate.render.mesh import normalised, transformed

NEAREST = 0.05


@dataclass(frozen=True, eq=False)
class Pinhole:
    projection: NDArray  # 3 × 4, from the world to pixels. The first pixel spans 0 to 1.
    width: int
    height: int

    @cached_property
    def position(self) -> NDArray:
        return -np.linalg.solve(self.projection[:, :3], self.projection[:, 3])

    @cached_property
    def packed(self) -> NDArray:
        """One row: the position, and the matrix from a pixel to its ray."""
        return np.concatenate([self.position, np.linalg.inv(self.projection[:, :3]).ravel()])[None]

    def project(self, points: NDArray) -> NDArray:
        """Pixel coordinates. What lies behind the camera lands far outside the image, on its own side."""
        projected = transformed(points, self.projection)
        depth = projected[..., 2:]
        centre = np.array([self.width, self.height]) / 2
        return (projected[..., :2] - centre * depth) / np.maximum(depth, NEAREST) + centre

    def box(self, points: NDArray) -> NDArray:
        """Left, top, right and bottom of the points' image, not clipped."""
        pixels = self.project(points.reshape(-1, 3))
        return np.concatenate([pixels.min(axis=0), pixels.max(axis=0)])

    def clip(self, box: NDArray) -> NDArray:
        return np.clip(box, 0, [self.width, self.height] * 2)

    def window(self, points: NDArray, margin: float = 0) -> tuple[slice, slice]:
        """The rows and columns that hold the points' image, or all if some are behind the camera."""
        if transformed(points, self.projection)[..., 2].min() < NEAREST:
            return slice(0, self.height), slice(0, self.width)
        box = self.box(points) + np.array([-margin, -margin, margin + 1, margin + 1])
        left, top, right, bottom = self.clip(box).astype(int).tolist()
        return slice(top, bottom), slice(left, right)


def intrinsics(width: int, height: int, field_of_view: float) -> NDArray:
    """The calibration matrix of a camera with square pixels and this horizontal angle, in degrees."""
    focal = width / 2 / math.tan(math.radians(field_of_view) / 2)
    return np.array([[focal, 0, width / 2], [0, focal, height / 2], [0, 0, 1]])


def extrinsics(position: ArrayLike, target: ArrayLike, roll: float = 0) -> NDArray:
    """From the world to the camera's right, down and forward. `roll` is in degrees, clockwise."""
    forward = normalised(np.subtract(target, position, dtype=float))
    right = normalised(np.cross(forward, [0, 0, 1] if forward[:2].any() else [0, 1, 0]))
    down = np.cross(forward, right)
    cosine, sine = math.cos(math.radians(roll)), math.sin(math.radians(roll))
    rotation = np.array([cosine * right + sine * down, cosine * down - sine * right, forward])
    return np.column_stack([rotation, -rotation @ np.asarray(position)])
