"""A plain street around a clone's vehicles, since labels say nothing of the real one.

The camera is at the origin, looking along y.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from simgap.simulate import props, textures
from simgap.simulate.footprints import overlap
from simgap.simulate.render.mesh import Mesh, Placed, pose
from simgap.simulate.shapes import skin

CAMERA_HEIGHT = 1.65  # KITTI's. It matters only where no vehicle shows how high the ground is.
LANE, PAVEMENT, FAR_END = 3.5, 2.5, 200

Terrain = Callable[[NDArray], NDArray]


def street(vehicles: Sequence[Placed], span: tuple[float, float], seed: int) -> list[Placed]:
    """Ground that meets every wheel, a road that covers `span` in x, and houses that hide no vehicle."""
    feet = np.array([one.matrix[:3, 3] for one in vehicles]).reshape(-1, 3)
    terrain = _terrain(feet)
    left, right = (
        -LANE * (math.ceil(-span[0] / LANE - 0.5) + 0.5),
        LANE * (math.ceil(span[1] / LANE - 0.5) + 0.5),
    )
    views = np.array([_view_of(one) for one in vehicles]).reshape(-1, 5)
    scenery = [Placed(_ground(terrain, left, right))]
    for mesh, place, heading in _roadside(left - PAVEMENT, right + PAVEMENT, np.random.default_rng(seed)):
        if not overlap(np.array([*place, heading, *mesh.size[:2]]), views).any():
            scenery.append(Placed(mesh, pose((*place, float(terrain(np.array(place))) - 0.3), heading)))
    return scenery


def _terrain(feet: NDArray) -> Terrain:
    """A Gaussian process through the feet: a tilted plane, with gentle swells on it."""

    def covariance(first: NDArray, second: NDArray) -> NDArray:
        apart = ((first[..., None, :] - second) ** 2).sum(axis=-1)
        return 0.1**2 + 0.01**2 * np.clip(first, -120, 120) @ second.T + 0.15**2 * np.exp(-apart / (2 * 8**2))

    known = feet[:, :2]
    weights = np.linalg.solve(
        covariance(known, known) + 0.02**2 * np.eye(len(feet)), feet[:, 2] + CAMERA_HEIGHT
    )
    return lambda places: covariance(places, known) @ weights - CAMERA_HEIGHT - 0.02


def _view_of(vehicle: Placed) -> list[float]:
    """The footprint of the line of sight to a vehicle, with the vehicle at its end."""
    x, y = vehicle.matrix[:2, 3]
    reach = np.linalg.norm(np.ptp(vehicle.outline[:, :2], axis=0))
    return [x / 2, y / 2, math.atan2(y, x), math.hypot(x, y) + reach, float(reach)]


def _ground(terrain: Terrain, left: float, right: float) -> Mesh:
    lines = np.arange(left + LANE, right - 1, LANE)
    verge = np.array([0, PAVEMENT, 6, 10, 15, 20, 30, 50, 100, 3000])
    x = np.sort(np.concatenate([left - verge, lines - 0.06, lines + 0.06, right + verge]))
    y = np.array([-3000, -100, *np.arange(-18, FAR_END, 3), 3000])
    places = np.dstack(np.meshgrid(x, y))
    middle = (x[1:] + x[:-1]) / 2
    materials = np.full((len(y) - 1, len(x) - 1), textures.GRASS)
    materials[:, (middle > left - PAVEMENT) & (middle < right + PAVEMENT)] = textures.PAVING
    materials[:, (middle > left) & (middle < right)] = textures.ASPHALT
    materials[2:-1:3, (np.diff(x) < 0.2) & (np.abs(middle) < 2 * LANE)] = textures.MARKING
    return skin(np.dstack([places, terrain(places)]), materials, tile=14)


@cache
def _stock() -> tuple[list[Mesh], list[Mesh]]:
    random = np.random.default_rng(0)
    houses = [
        props.building(random.uniform(11, 17), 10, 0.4 + props.STOREY * (2 + index % 3), random)
        for index in range(9)
    ]
    return houses, [props.tree(random) for _ in range(4)]


def _roadside(
    left: float, right: float, random: np.random.Generator
) -> Iterator[tuple[Mesh, tuple[float, float], float]]:
    houses, trees = _stock()
    for edge, side in ((left, -1), (right, 1)):
        for y in range(4, FAR_END, 19):
            yield houses[random.integers(len(houses))], (edge + side * random.uniform(11, 14), y), math.pi / 2
            yield (
                trees[random.integers(len(trees))],
                (edge + side * 2.5, y + random.uniform(4, 14)),
                random.uniform(0, 7),
            )
    for x in np.arange(left - 20, right + 20, 4):
        yield trees[random.integers(len(trees))], (x, FAR_END - random.uniform(0, 30)), random.uniform(0, 7)
