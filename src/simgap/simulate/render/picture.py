"""From a world and a camera to pixels."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from simgap.images.files import Rgb
from simgap.images.light import Light, decode, to_image
from simgap.simulate.render.camera import Pinhole
from simgap.simulate.render.denoise import denoise
from simgap.simulate.render.rays import NOTHING, cast
from simgap.simulate.render.shading import (
    ALBEDO,
    COUNT,
    DIFFUSE,
    EXACT,
    GLOSSY,
    LAYERS,
    NEARNESS,
    NORMAL,
    trace,
)
from simgap.simulate.render.world import ROUGHNESS, World

SAMPLES = 8
EDGE = 0.07  # A step of this size between neighbours, on a scale like sRGB's, calls for more samples.
_NEIGHBOURS = np.ones((3, 3), np.uint8)
_MIN_SUMS = np.where(np.arange(LAYERS) // 3 == NORMAL // 3, -np.inf, 0)  # Only a normal can be negative.


class Sight(NamedTuple):
    """What lies at the centre of each pixel, at the middle of the exposure."""

    objects: NDArray  # An index into the world's objects, or NOTHING for the sky.
    materials: NDArray  # An index into the world's materials, or NOTHING.
    distances: NDArray


def look(world: World, camera: Pinhole, window: tuple[slice, slice] | None = None) -> Sight:
    rows, columns = window or (slice(0, camera.height), slice(0, camera.width))
    shape = rows.stop - rows.start, columns.stop - columns.start
    hits, distances = np.empty((*shape, 2), np.int32), np.empty(shape, np.float32)
    cast(world.geometry, camera.packed, columns.start, rows.start, hits, distances)
    materials = np.where(hits[..., 1] == NOTHING, NOTHING, world.surfaces.material[hits[..., 1]])
    return Sight(hits[..., 0], materials, distances)


class Backdrop(NamedTuple):
    """The sums of an empty scene after each pass. A fixed camera need not refine the same edges again."""

    first: NDArray
    refined: NDArray


def backdrop(world: World, camera: Pinhole, samples: int = SAMPLES) -> Backdrop:
    first = _first_pass(world, camera, samples)
    refined = first.copy()
    _trace(world, camera, 2 * samples * _edges(first, look(world, camera)), refined)
    return Backdrop(first, refined)


def render(
    world: World,
    camera: Pinhole,
    sight: Sight,
    subjects: int,
    samples: int = SAMPLES,
    empty: Backdrop | None = None,
) -> tuple[Light, NDArray]:
    """The light at each pixel, and its mean distance.

    Every pixel gets a quarter of `samples`. Edges and the first `subjects` objects then get all of them on
    top, and a fast object up to four times as many. `empty` is the same view without the subjects.
    """
    sums = _first_pass(world, camera, samples)
    counts = samples * _edges(sums, sight)
    wanted = _subject_counts(world, camera, sight, subjects, samples)
    if empty is not None:
        # Both first passes drew the same rays, so their difference is the subjects' doing and nothing else.
        kept = ~_changed(sums, empty.first) & (wanted == 0)
        counts[kept] = 0
        kept &= empty.refined[..., COUNT] > sums[..., COUNT]
        first, refined = empty.first[kept], empty.refined[kept]
        sums[kept] = np.maximum(
            refined + (sums[kept] - first) * (refined / first[:, COUNT:])[:, COUNT:], _MIN_SUMS
        )
    _trace(world, camera, np.maximum(counts, wanted), sums)
    light = denoise(sums, world.surfaces.materials[sight.materials, ROUGHNESS])
    return light, sums[..., COUNT] / (sums[..., NEARNESS] + 1e-6)


def _first_pass(world: World, camera: Pinhole, samples: int) -> NDArray:
    sums = np.zeros((camera.height, camera.width, LAYERS), np.float32)
    _trace(world, camera, np.full(sums.shape[:2], max(1, samples // 4)), sums)
    return sums


def _trace(world: World, camera: Pinhole, counts: NDArray, sums: NDArray) -> None:
    trace(world.geometry, world.surfaces, world.lights, camera.packed, counts, sums)


def _brightness(sums: NDArray, *layers: int) -> NDArray:
    """Roughly as the eye would see it."""
    light = sum(sums[..., layer] + sums[..., layer + 1] for layer in layers) / (2 * sums[..., COUNT])
    return np.sqrt(np.minimum(light, 1))


def _edges(sums: NDArray, sight: Sight) -> NDArray:
    """Faint steps in colour count too, because a distant texture would otherwise shimmer."""
    views = _brightness(sums, EXACT), 2.5 * _brightness(sums, ALBEDO), sight.materials.astype(np.float32)
    return np.any([cv2.morphologyEx(view, cv2.MORPH_GRADIENT, _NEIGHBOURS) > EDGE for view in views], axis=0)


def _changed(sums: NDArray, before: NDArray) -> NDArray:
    sharp, soft = (
        np.abs(_brightness(sums, *layers) - _brightness(before, *layers))
        for layers in ([EXACT], [EXACT, DIFFUSE, GLOSSY])
    )
    return (cv2.dilate(sharp, _NEIGHBOURS) > EDGE / 3) | (cv2.blur(soft, (5, 5)) > EDGE / 4)


def _subject_counts(world: World, camera: Pinhole, sight: Sight, subjects: int, samples: int) -> NDArray:
    counts = np.zeros(sight.objects.shape, np.int64)
    for index, one in enumerate(world.objects[:subjects]):
        opening, closing = camera.project(one.outline).reshape(2, -1, 2)
        across, down = np.minimum(np.abs(closing - opening).max(axis=0), 200)
        window = camera.window(one.outline, margin=4)
        if (own := sight.objects[window] == index).any():
            # A few rows more, for the shadow where it meets the road.
            swept = cv2.dilate(
                own.astype(np.uint8), np.ones((int(down / 2) * 2 + 7, int(across / 2) * 2 + 3))
            )
            count = round(samples * min(4, 1 + math.hypot(across, down) / 4))
            counts[window] = np.maximum(counts[window], count * swept.astype(np.int64))
    return counts


def _film(light: NDArray) -> NDArray:
    return light / np.sqrt(1 + light * light)


def develop(light: Light) -> Rgb:
    """An image in which highlights roll off, as on film."""
    return to_image(_film(light))


def undevelop(colour: NDArray) -> NDArray:
    """The light that `develop` would turn into this sRGB colour."""
    shown = np.minimum(decode(colour), 0.98)
    return shown / np.sqrt(1 - shown * shown)
