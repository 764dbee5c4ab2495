"""Lines on the ground, measured along their length."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.interpolate import CubicHermiteSpline
from scipy.spatial import KDTree

from simgap.simulate.render.mesh import normalised

STEP = 0.25


class Spline:
    """A smooth line through some points. Three points in a straight line keep it straight between them."""

    def __init__(self, points: ArrayLike) -> None:
        knots = np.asarray(points, float)
        chords = _distances(knots)
        curve = CubicHermiteSpline(chords, knots, _tangents(normalised(np.diff(knots, axis=0))))
        self.points = curve(np.linspace(0, chords[-1], int(chords[-1] / STEP) + 2))
        self.distances = _distances(self.points)
        self.length = float(self.distances[-1])
        across, up = np.gradient(self.points, axis=0).T
        self._headings = np.unwrap(np.arctan2(up, across))

    def heading(self, distance: ArrayLike) -> NDArray:
        return np.asarray(np.interp(np.asarray(distance, float), self.distances, self._headings))

    def at(self, distance: ArrayLike, left: ArrayLike = 0) -> NDArray:
        """The points this far along the line and this far to its left."""
        x, y = (np.interp(np.asarray(distance, float), self.distances, axis) for axis in self.points.T)
        heading = self.heading(distance)
        return np.stack([x - np.sin(heading) * left, y + np.cos(heading) * left], axis=-1)

    def stations(self, spacing: float) -> NDArray:
        """Even distances from end to end, at most `spacing` apart."""
        return np.linspace(0, self.length, int(self.length / spacing) + 2)

    def distance_from(self, points: NDArray) -> NDArray:
        return KDTree(self.points).query(points)[0]


def _distances(points: NDArray) -> NDArray:
    return np.concatenate([[0], np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum()])


def _tangents(chords: NDArray) -> NDArray:
    """Akima's rule: a point takes its direction from the side on which the line bends less."""
    bends = (
        np.pad(np.linalg.norm(np.diff(chords, axis=0), axis=1), 1, mode="edge") if len(chords) > 1 else [0, 0]
    )
    before, after = (np.asarray(side)[:, None] + 1e-9 for side in (bends[:-2], bends[2:]))
    return np.vstack([chords[0], normalised(after * chords[:-1] + before * chords[1:]), chords[-1]])
