"""The few solids that vehicles and scenery are made of."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simgap.simulate.render.mesh import Material, Mesh, face_normals, flat, normalised

_TWO_TRIANGLES = [[0, 1, 2], [0, 2, 3]]
_BOX_SIDES = [[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]]


def quads(corners: ArrayLike, material: Material, tile: float = 1) -> Mesh:
    """Four-cornered faces. A texture lies on them like a map, and repeats every `tile` metres."""
    triangles = np.asarray(corners, float).reshape(-1, 4, 3)[:, _TWO_TRIANGLES].reshape(-1, 3, 3)
    return flat(triangles, material, (triangles[..., :2] + triangles[..., 2:] * [0.6, 0.8]) / tile)


def box(
    x: Sequence[float], y: Sequence[float], z: Sequence[float], material: Material, tile: float = 1
) -> Mesh:
    """The box that spans these three ranges."""
    corners = np.stack(np.meshgrid(x, y, z, indexing="ij"), axis=-1).reshape(8, 3)
    return quads(corners[_BOX_SIDES], material, tile)


def cells(grid: NDArray) -> NDArray:
    """The four corners of each cell of a grid of rows × columns."""
    return np.stack([grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1]], axis=2)


def skin(grid: NDArray, materials: Material | NDArray, tile: float = 1) -> Mesh:
    """A smooth surface through a grid of points, of one material or of one for each cell."""
    points, joined = np.unique(grid.reshape(-1, 3).round(5) + 0.0, axis=0, return_inverse=True)
    faces = cells(joined.reshape(grid.shape[:2])).reshape(-1, 4)[:, _TWO_TRIANGLES].reshape(-1, 3)
    weighted, normals = face_normals(points[faces]), np.zeros_like(points)
    np.add.at(normals, faces, weighted[:, None])
    per_face = np.broadcast_to(np.array(materials, object), (len(grid) - 1, grid.shape[1] - 1)).repeat(2)
    kept = np.linalg.norm(weighted, axis=1) > 1e-8
    used, faces = tuple(dict.fromkeys(per_face[kept])), faces[kept]
    index = np.array([used.index(one) for one in per_face[kept]], np.int32)
    return Mesh(points[faces], normalised(normals)[faces], points[faces][..., :2] / tile, index, used)


def turned(profile: ArrayLike, sides: int) -> NDArray:
    """The grid that a profile of (radius, z) points sweeps out about the z axis."""
    radius, z = np.asarray(profile, float).T[..., None]
    angle = np.linspace(0, 2 * np.pi, sides + 1)
    return np.stack(np.broadcast_arrays(radius * np.cos(angle), radius * np.sin(angle), z), axis=-1)
