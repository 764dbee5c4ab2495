"""What a ray hits, and what the surface there is like."""

import math
from typing import Any

import numpy as np

from simgap.simulate.render.vectors import (
    Vector,
    add,
    combine,
    cross,
    dot,
    fraction,
    inlined,
    kernel,
    multiply,
    read,
    scale,
    transform,
    unit,
)
from simgap.simulate.render.walk import box_ray, next_leaf, start_walk
from simgap.simulate.render.world import COLOUR, PAINT, PAINTED, POSITION, TO_LOCAL, TRAVEL

FAR = 1e6
NOTHING = -1
Hit = tuple[float, int, int, float, float]
"""The distance, the object, the triangle and the place in it."""


@inlined
def _hit_object(
    geometry: Any,
    index: int,
    origin: Vector,
    direction: Vector,
    time: float,
    hit: Hit,
    bottom: int,
    any_hit: bool,
) -> Hit:
    objects, triangles = geometry.objects, geometry.triangles
    origin = add(add(origin, read(objects, index, POSITION), -1.0), read(objects, index, TRAVEL), -time)
    origin = transform(objects, index, TO_LOCAL, origin)
    direction = transform(objects, index, TO_LOCAL, direction)
    ray, root, offset = box_ray(origin, direction), geometry.starts[index, 0], geometry.starts[index, 1]
    top = start_walk(geometry, bottom)
    while top > bottom:
        first, last, top = next_leaf(geometry, root, top, bottom, ray, hit[0])
        for triangle in range(offset + first, offset + last):  # Möller and Trumbore, 1997.
            row = np.uint64(triangle)
            along, across = read(triangles, row, 3), read(triangles, row, 6)
            start = add(origin, read(triangles, row, 0), -1.0)
            p, q = cross(direction, across), cross(start, along)
            inverse = 1 / (dot(along, p) + 1e-30)
            u, v, distance = dot(start, p) * inverse, dot(direction, q) * inverse, dot(across, q) * inverse
            if (min(u, v, 1 - u - v) >= -1e-6) & (distance > 1e-6) & (distance < hit[0]):
                hit = (distance, index, triangle, u, v)
                if any_hit:
                    return hit
    return hit


@inlined
def intersect(
    geometry: Any, origin: Vector, direction: Vector, time: float, far: float, any_hit: bool
) -> Hit:
    """The nearest hit, or with `any_hit` the first one found. The exposure spans `time` ±0.5."""
    hit, ray = (far, NOTHING, NOTHING, 0.0, 0.0), box_ray(origin, direction)
    top = start_walk(geometry, 0)
    while top > 0 and not (any_hit and hit[1] != NOTHING):
        first, last, top = next_leaf(geometry, 0, top, 0, ray, hit[0])
        if last > first:
            hit = _hit_object(geometry, geometry.order[first], origin, direction, time, hit, top, any_hit)
    return hit


@inlined
def through_pixel(camera: Any, x: float, y: float) -> Vector:
    return unit(transform(camera, 0, 3, (x, y, 1.0)))


@inlined
def _texel(surfaces: Any, index: int) -> Vector:
    levels, texels = surfaces.levels, surfaces.texels
    return levels[texels[index, 0]] * 1.0, levels[texels[index, 1]] * 1.0, levels[texels[index, 2]] * 1.0


@inlined
def _texture(surfaces: Any, material: int, u: float, v: float) -> Vector:
    start, width, height = (
        surfaces.textures[material, 0],
        surfaces.textures[material, 1],
        surfaces.textures[material, 2],
    )
    x, y = fraction(u - 0.5 / width) * width, fraction(v - 0.5 / height) * height
    left, top = min(int(x), width - 1), min(int(y), height - 1)
    right, bottom = left + 1 if left + 1 < width else 0, top + 1 if top + 1 < height else 0
    x, y = x - left, y - top
    colour = scale(_texel(surfaces, start + top * width + left), (1 - x) * (1 - y))
    colour = add(colour, _texel(surfaces, start + top * width + right), x * (1 - y))
    colour = add(colour, _texel(surfaces, start + bottom * width + left), (1 - x) * y)
    return add(colour, _texel(surfaces, start + bottom * width + right), x * y)


@inlined
def surface_at(
    geometry: Any, surfaces: Any, origin: Vector, direction: Vector, hit: Hit
) -> tuple[Vector, Vector, Vector, int]:
    """A point just off the surface, the normal toward the ray's origin, the colour and the material."""
    distance, index, triangle, u, v = hit
    details, material = surfaces.details, surfaces.material[triangle]
    face = cross(read(geometry.triangles, triangle, 3), read(geometry.triangles, triangle, 6))
    face = unit(combine(geometry.objects, index, TO_LOCAL, face))
    face = scale(face, -math.copysign(1.0, dot(face, direction)))
    normal = unit(
        combine(geometry.objects, index, TO_LOCAL, combine(details, triangle, 0, (1 - u - v, u, v)))
    )
    normal = scale(normal, math.copysign(1.0, dot(normal, face)))
    if dot(normal, direction) > -1e-3:  # At a silhouette, a smoothed normal can face away.
        normal = face
    colour = read(surfaces.materials, material, COLOUR)
    if surfaces.materials[material, PAINTED]:
        colour = multiply(colour, read(geometry.objects, index, PAINT))
    if surfaces.textures[material, 1]:
        right = details[triangle, 9] * (1 - u - v) + details[triangle, 11] * u + details[triangle, 13] * v
        down = details[triangle, 10] * (1 - u - v) + details[triangle, 12] * u + details[triangle, 14] * v
        colour = multiply(colour, _texture(surfaces, material, right, down))
    return add(add(origin, direction, distance), face, 1e-3), normal, colour, material


@kernel
def cast(geometry: Any, camera: Any, left: int, top: int, hits: Any, distances: Any) -> None:
    """Fill a window of the image with the object and the triangle at the centre of each pixel."""
    for y in range(hits.shape[0]):
        for x in range(hits.shape[1]):
            direction = through_pixel(camera, left + x + 0.5, top + y + 0.5)
            hit = intersect(geometry, read(camera, 0, 0), direction, 0.0, FAR, False)
            distances[y, x], hits[y, x, 0], hits[y, x, 1] = hit[0], hit[1], hit[2]
