"""From a condition to its sky and lights, and to what it does to the finished picture."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from simgap.images import effects
from simgap.images.files import Rgb
from simgap.images.light import Light
from simgap.simulate.render.mesh import Placed, transformed
from simgap.simulate.render.picture import develop
from simgap.simulate.render.vectors import Vector
from simgap.simulate.render.world import Lamp, Lighting, sky_directions
from simgap.simulate.scene import Condition
from simgap.simulate.textures import clouds

SKY_SIZE = 512
ZENITH, HORIZON, CLOUD = np.array([(0.17, 0.31, 0.62), (0.66, 0.75, 0.85), (0.86, 0.87, 0.9)])
NIGHT = np.array([0.022, 0.026, 0.04])
SUN = np.array([3.5, 3.2, 2.7])
VISIBLE_CONTRAST = 0.05  # The WMO's visibility is the distance at which this share of the light is left.


@lru_cache(8)
def lighting(condition: Condition) -> Lighting:
    """Without the lamps, which depend on the scene and its traffic."""
    heading, elevation = map(math.radians, condition.sun)
    toward = (
        math.cos(heading) * math.cos(elevation),
        math.sin(heading) * math.cos(elevation),
        math.sin(elevation),
    )
    sun = _vector(SUN * condition.daylight * (1 - condition.cloud**3))
    return Lighting(_sky(condition), toward, sun, glow=float(condition.lamps), wetness=condition.wetness)


def _sky(condition: Condition) -> Light:
    height = np.abs(sky_directions(SKY_SIZE)[..., 2:])
    clear = HORIZON + (ZENITH - HORIZON) * (1 - (1 - height) ** 4)
    density = clouds(SKY_SIZE, 0.6, seed=3)[..., None]
    cover = np.clip(0.9 * density + 4.5 * condition.cloud - 1.6, 0, 1) * np.minimum(
        1, 8 * height + condition.cloud
    )
    day = clear + np.minimum(cover, 1) * (CLOUD * (1 - 0.06 * density) - clear)
    return (condition.daylight * day + NIGHT * (1.4 - height)).astype(np.float32)


def headlights(vehicle: Placed) -> list[Lamp]:
    """Two dipped beams, and the red glow behind."""
    length, width, _ = vehicle.mesh.size
    ahead, behind = (_vector(vehicle.matrix[:3, :3] @ aim) for aim in ([1, 0, -0.12], [-1, 0, -0.3]))

    def place(x: float, y: float) -> Vector:
        return _vector(transformed(np.array([x * (length / 2 + 0.05), y * width, 0.72]), vehicle.matrix))

    beams = [Lamp(place(1, side), ahead, (130, 124, 108), 6, 30) for side in (-0.32, 0.32)]
    return [*beams, Lamp(place(-1, 0), behind, (1.6, 0.04, 0.02), 40, 80)]


def expose(light: Light, distance: NDArray, condition: Condition, random: np.random.Generator) -> Rgb:
    """The image that a camera makes of the rendered light, through fog and rain."""
    if condition.visibility:
        veil = condition.daylight * 0.85 * CLOUD + NIGHT * (3 if condition.lamps else 1)
        light = effects.haze(light, 1 - VISIBLE_CONTRAST ** (distance / condition.visibility), veil)
    image = develop(effects.bloom(effects.rain(light, condition.rain, random), condition.bloom, threshold=1))
    return image if condition.effects == effects.Effects() else condition.effects.apply(image, seed=random)


def _vector(values: NDArray) -> Vector:
    x, y, z = values.tolist()
    return x, y, z
