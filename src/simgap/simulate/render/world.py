"""A frame's objects and lights, packed into the plain tables that the kernels read."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simgap.images.light import LEVELS, Light
from simgap.simulate.render.mesh import Material, Placed, normalised
from simgap.simulate.render.tree import STACK_SIZE, WIDTH, build_tree
from simgap.simulate.render.vectors import Vector

# Columns of the tables of objects, materials and lamps.
TO_LOCAL, POSITION, TRAVEL, PAINT = 0, 9, 12, 15
COLOUR, GLOW, ROUGHNESS, REFRACTION, PAINTED = 0, 3, 6, 7, 8
LAMP_POSITION, LAMP_DIRECTION, LAMP_COLOUR, LAMP_EDGE, LAMP_SLOPE = 0, 3, 6, 9, 10


class Lamp(NamedTuple):
    """A spot light, full within `beam` degrees of its direction and dark beyond `cutoff`."""

    position: Vector
    direction: Vector
    intensity: Vector
    beam: float
    cutoff: float


@dataclass(frozen=True, eq=False)
class Lighting:
    sky: Light  # Seen from below, in stereographic projection: see `sky_directions`.
    sun_direction: Vector = (0, 0, 1)  # Toward the sun.
    sun: Vector = (0, 0, 0)  # Its irradiance.
    lamps: Sequence[Lamp] = ()
    glow: float = 0  # Scales every material's glow.
    wetness: float = 0

    @cached_property
    def mean_sky(self) -> NDArray:
        every = max(1, len(self.sky) // 32)
        rough = self.sky[::every, ::every]
        height = np.maximum(sky_directions(len(rough))[..., 2], 0)
        weight = height * (1 + height) ** 2  # The cosine, times a pixel's solid angle.
        return np.tensordot(weight, rough, 2) / weight.sum()

    def weathered(self, material: Material) -> Material:
        red, green, blue = (self.glow * part for part in material.glow)
        material = replace(material, glow=(red, green, blue))
        if not (material.soaks and self.wetness):
            return material
        red, green, blue = (part * (1 - 0.55 * self.wetness) for part in material.colour)
        shine, roughness = 0.04 * self.wetness, 0.6 - 0.36 * self.wetness
        return replace(material, colour=(red, green, blue), shine=shine, roughness=roughness)


class Geometry(NamedTuple):
    boxes: NDArray  # The tree over the objects, and then each mesh's own.
    children: NDArray
    order: NDArray  # Of the objects in their tree.
    triangles: NDArray
    objects: NDArray
    starts: NDArray  # For each object: its mesh's first node and first triangle.
    stack: NDArray  # Scratch space, so one thread at a time may use a world.
    entries: NDArray


class Surfaces(NamedTuple):
    details: NDArray
    material: NDArray
    materials: NDArray
    textures: NDArray  # For each material: its first texel, width and height.
    texels: NDArray
    levels: NDArray


class Lights(NamedTuple):
    sky: NDArray
    distant: NDArray  # One row: the sun's direction and irradiance, and the sky's mean.
    lamps: NDArray


def sky_directions(size: int) -> NDArray:
    """The direction that each pixel of a sky shows. The horizon is the inscribed circle."""
    x, y = np.meshgrid(*[np.linspace(-1, 1, size)] * 2)
    return np.dstack([2 * x, 2 * y, 1 - x**2 - y**2]) / (1 + x**2 + y**2)[..., None]


class World:
    """Objects under a lighting. Each mesh is packed only once, however many frames and objects use it."""

    def __init__(self, objects: Sequence[Placed], lighting: Lighting) -> None:
        self.objects, self.lighting = objects, lighting
        meshes = list(dict.fromkeys(one.mesh for one in objects))
        trees, triangles, details, material = zip(*(mesh.packed for mesh in meshes), strict=True)
        outlines = np.array([one.outline for one in objects])
        top = build_tree(outlines.min(axis=1), outlines.max(axis=1), leaf_size=1)
        first_nodes = len(top.boxes) + _starts([tree.boxes for tree in trees])
        starts = np.column_stack([first_nodes, _starts(triangles)])
        self.geometry = Geometry(
            np.concatenate([tree.boxes for tree in (top, *trees)]),
            np.concatenate([tree.children for tree in (top, *trees)]),
            top.order,
            np.concatenate(triangles),
            np.array([_object_row(one) for one in objects]),
            starts[[meshes.index(one.mesh) for one in objects]],
            np.zeros(STACK_SIZE, np.int32),
            np.zeros(STACK_SIZE + WIDTH, np.float32),
        )
        self.materials = [lighting.weathered(one) for mesh in meshes for one in mesh.materials]
        first_materials = _starts([mesh.materials for mesh in meshes])
        self.surfaces = Surfaces(
            np.concatenate(details),
            np.concatenate([own + first for own, first in zip(material, first_materials, strict=True)]),
            np.array([_material_row(one) for one in self.materials], float),
            *_atlas(self.materials),
            LEVELS,
        )
        distant = [*lighting.sun_direction, *lighting.sun, *lighting.mean_sky]
        lamps = np.array([_lamp_row(lamp) for lamp in lighting.lamps], float).reshape(-1, 11)
        self.lights = Lights(lighting.sky, np.array([distant], float), lamps)


def refractive_index(material: Material) -> float:
    return (1 + math.sqrt(material.shine)) / (1 - math.sqrt(material.shine))


def _starts(parts: Sequence) -> NDArray:
    return np.cumsum([0, *map(len, parts)])[:-1]


def _object_row(one: Placed) -> list[float]:
    return [*np.linalg.inv(one.matrix[:3, :3]).ravel(), *one.matrix[:3, 3], *one.travel, *one.paint]


def _material_row(material: Material) -> list[float]:
    return [
        *material.colour,
        *material.glow,
        material.roughness,
        refractive_index(material),
        material.painted,
    ]


def _lamp_row(lamp: Lamp) -> list[float]:
    # The chord between two directions stands in for their angle, which would cost an arc cosine.
    beam, cutoff = (2 * math.sin(math.radians(angle) / 2) for angle in (lamp.beam, lamp.cutoff))
    return [
        *lamp.position,
        *normalised(np.array(lamp.direction)),
        *lamp.intensity,
        cutoff,
        1 / (cutoff - beam),
    ]


def _atlas(materials: Sequence[Material]) -> tuple[NDArray, NDArray]:
    pictures = {id(one.texture): one.texture for one in materials if one.texture is not None}
    texels = [picture.reshape(-1, 3) for picture in pictures.values()]
    places = {
        key: (start, picture.shape[1], picture.shape[0])
        for (key, picture), start in zip(pictures.items(), _starts(texels), strict=True)
    }
    table = np.array([places.get(id(one.texture), (0, 0, 0)) for one in materials], np.int64)
    return table, np.concatenate([*texels, np.zeros((1, 3), np.uint8)])
