"""Triangles, what they are made of, and where they stand."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simgap.images.files import Rgb
from simgap.simulate.render.tree import Tree, build_tree
from simgap.simulate.render.vectors import Vector


@dataclass(frozen=True, eq=False)
class Material:
    """A matte colour under a clear coat. Colours are linear reflectances."""

    colour: Vector = (1, 1, 1)
    texture: Rgb | None = None  # Multiplies the colour, and repeats.
    shine: float = 0  # What the coat reflects when seen head-on: 0.04 for glass, and 0 for no coat.
    roughness: float = 0.2
    glow: Vector = (0, 0, 0)  # The light that it gives off while the lamps are on.
    painted: bool = False  # Takes the paint of the object that it is part of.
    soaks: bool = False  # Turns dark and glossy in the rain.
    class_name: str = "other"  # Its class in the masks.


@dataclass(frozen=True, eq=False)
class Mesh:
    """Two-sided triangles, each with its own three corners."""

    corners: NDArray  # Triangle × corner × xyz, like `normals`.
    normals: NDArray
    uv: NDArray  # Triangle × corner × (right, down) in the texture.
    material: NDArray  # For each triangle, an index into `materials`.
    materials: tuple[Material, ...]

    @cached_property
    def bounds(self) -> NDArray:
        return np.array([self.corners.min(axis=(0, 1)), self.corners.max(axis=(0, 1))], float)

    @cached_property
    def size(self) -> NDArray:
        return self.bounds[1] - self.bounds[0]

    @cached_property
    def packed(self) -> tuple[Tree, NDArray, NDArray, NDArray]:
        """The tree, and in its order each triangle's corner and edges, normals and uv, and material."""
        tree = build_tree(self.corners.min(axis=1), self.corners.max(axis=1), leaf_size=2)
        edges = self.corners[tree.order].astype(np.float32)
        edges[:, 1:] -= edges[:, :1]
        details = np.hstack([self.normals.reshape(-1, 9), self.uv.reshape(-1, 6)])[tree.order]
        return tree, edges.reshape(-1, 9), details.astype(np.float32), self.material[tree.order]

    def moved(self, matrix: NDArray) -> "Mesh":
        normals = normalised(self.normals @ np.linalg.inv(matrix[:3, :3]))
        return replace(self, corners=transformed(self.corners, matrix), normals=normals)


@dataclass(frozen=True, eq=False)
class Placed:
    """A mesh in the world, at the middle of the exposure."""

    mesh: Mesh
    matrix: NDArray = field(default_factory=lambda: np.eye(4))
    paint: Vector = (1, 1, 1)
    travel: Vector = (0, 0, 0)  # How far it moves while the shutter is open.

    @cached_property
    def outline(self) -> NDArray:
        """The corners of its box when the shutter opens and when it closes."""
        corners = np.stack(np.meshgrid(*self.mesh.bounds.T), axis=-1).reshape(-1, 3)
        corners, half = transformed(corners, self.matrix), np.array(self.travel) / 2
        return np.vstack([corners - half, corners + half])


def pose(position: ArrayLike = (0, 0, 0), heading: float = 0, scale: ArrayLike = 1) -> NDArray:
    """The matrix that scales, turns anticlockwise about z by `heading` radians, and moves to x, y (and z)."""
    matrix, place = np.eye(4), np.asarray(position)
    matrix[:2, :2] = [[math.cos(heading), -math.sin(heading)], [math.sin(heading), math.cos(heading)]]
    matrix[:3, :3] *= np.asarray(scale)
    matrix[: len(place), 3] = place
    return matrix


def transformed(points: NDArray, matrix: NDArray) -> NDArray:
    return points @ matrix[:3, :3].T + matrix[:3, 3]


def normalised(vectors: NDArray) -> NDArray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-20)


def face_normals(corners: NDArray) -> NDArray:
    """Each as long as twice its triangle's area."""
    return np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])


def flat(corners: NDArray, material: Material, uv: NDArray | None = None) -> Mesh:
    """Flat-shaded triangles of one material."""
    normals = np.repeat(normalised(face_normals(corners))[:, None], 3, axis=1)
    uv = np.zeros((len(corners), 3, 2)) if uv is None else uv
    return Mesh(corners, normals, uv, np.zeros(len(corners), np.int32), (material,))


def merge(meshes: Iterable[Mesh]) -> Mesh:
    parts = list(meshes)
    index: dict[Material, int] = {}
    material = [
        np.array([index.setdefault(one, len(index)) for one in part.materials], np.int32)[part.material]
        for part in parts
    ]
    return Mesh(
        np.concatenate([part.corners for part in parts]),
        np.concatenate([part.normals for part in parts]),
        np.concatenate([part.uv for part in parts]),
        np.concatenate(material),
        tuple(index),
    )
