"""Things that stand beside a road. Each is built at the origin."""

import math

import numpy as np
from numpy.typing import NDArray

from simgap.simulate import textures
from simgap.simulate.render.mesh import Mesh, flat, merge, pose, transformed
from simgap.simulate.render.world import Lamp
from simgap.simulate.shapes import box, quads, skin, turned

STOREY = 3.1
LAMP_REACH = 1.8


def building(length: float, depth: float, height: float, random: np.random.Generator) -> Mesh:
    wall = textures.WALLS[random.integers(len(textures.WALLS))]
    x, y = length / 2, depth / 2
    parts = [
        box((-x, x), (-y, y), (0, height), wall, tile=9),
        box((-x - 0.25, x + 0.25), (-y - 0.25, y + 0.25), (height, height + 0.2), textures.FRAME),
    ]
    eaves, ridge = height + 0.21, height + (0.3 * depth if height < 11 else 0.3)
    roof = textures.ROOFS[random.integers(len(textures.ROOFS))]
    for side in (-1, 1):
        slope = [(-x, side * y, eaves), (x, side * y, eaves), (x, 0, ridge), (-x, 0, ridge)]
        gable = np.array([[(side * x, -y, eaves), (side * x, y, eaves), (side * x, 0, ridge)]])
        parts += [quads(slope, roof, tile=6), flat(gable, wall)]
    pane = random.uniform(0.55, 0.95)
    for quarter in range(4):
        half, out = (x, y) if quarter % 2 == 0 else (y, x)
        parts += [
            part.moved(pose(heading=quarter * math.pi / 2))
            for part in _windows(half, out, height, pane, random)
        ]
    return merge(parts)


def _windows(half: float, out: float, height: float, pane: float, random: np.random.Generator) -> list[Mesh]:
    columns = np.linspace(-half, half, 2 * int(half / 1.45) + 1)[1::2]
    rows = np.arange(int(height / STOREY + 0.01)) * STOREY + 1.75
    centres = np.stack(np.meshgrid(columns, [out], rows), axis=-1).reshape(-1, 1, 3)
    square = np.array([(-1, 0, -1), (1, 0, -1), (1, 0, 1), (-1, 0, 1)])
    glass = centres + square * (pane, 0, 0.8) + (0, 0.05, 0)
    lit = random.choice(len(textures.WINDOWS), len(centres), p=[0.65, 0.17, 0.18])
    return [
        quads(centres + square * (pane + 0.09, 0, 0.89) + (0, 0.03, 0), textures.FRAME),
        quads(centres + square * (0.035, 0, 0.8) + (0, 0.07, 0), textures.FRAME),
        *(quads(glass[lit == index], material) for index, material in enumerate(textures.WINDOWS)),
    ]


def tree(random: np.random.Generator) -> Mesh:
    """About 8 m tall: a trunk, a dark heart, and leaves in clumps around it."""
    angles = np.linspace(0, np.pi, 5)
    heart = turned(np.column_stack([1.7 * np.sin(angles), 5.2 - 2.1 * np.cos(angles)]), 7)
    clumps = random.normal(size=(34, 1, 1, 3))
    clumps *= (
        random.uniform(0.75, 1.1, (34, 1, 1, 1))
        * (2, 2, 2.4)
        / np.linalg.norm(clumps, axis=-1, keepdims=True)
    )
    leaves = clumps + random.normal(0, 0.33, (34, 28, 1, 3)) + random.uniform(-0.36, 0.36, (34, 28, 3, 3))
    leaves = leaves.reshape(2, -1, 3, 3) + np.array([0, 0, 5.2])
    return merge(
        [
            skin(turned([(0.22, 0), (0.14, 4)], 6), textures.BARK),
            skin(heart, textures.LEAVES[0]),
            *(
                flat(half, material, half[..., :2] / 6)
                for half, material in zip(leaves, textures.LEAVES, strict=True)
            ),
        ]
    )


def street_light(matrix: NDArray, height: float) -> tuple[Mesh, Lamp]:
    """A mast whose arm reaches along x, put in place by `matrix`, and the light that it gives."""
    mast = merge(
        [
            skin(turned([(0.1, 0), (0.06, height)], 6), textures.METAL),
            box((0, LAMP_REACH + 0.4), (-0.05, 0.05), (height - 0.04, height + 0.04), textures.METAL),
            box((LAMP_REACH - 0.4, LAMP_REACH + 0.4), (-0.16, 0.16), (height - 0.08, height), textures.METAL),
            box(
                (LAMP_REACH - 0.25, LAMP_REACH + 0.25),
                (-0.12, 0.12),
                (height - 0.17, height - 0.08),
                textures.BULB,
            ),
        ]
    )
    x, y, z = transformed(np.array([LAMP_REACH, 0, height - 0.25]), matrix).tolist()
    power = 2.4 * height**2
    return mast.moved(matrix), Lamp((x, y, z), (0, 0, -1), (power, 0.72 * power, 0.42 * power), 60, 88)
