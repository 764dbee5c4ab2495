"""Smooth the sampled layers along surfaces, with the à-trous filter of Dammertz et al. (2010)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from simgap.images.light import Light
from simgap.simulate.render.shading import ALBEDO, COAT, COUNT, DIFFUSE, EXACT, GLOSSY, NEARNESS, NORMAL
from simgap.simulate.render.vectors import kernel

ENOUGH = 100  # Smoothing stops where a pixel has gathered about this many samples.
MIRROR = 0.22  # A coat smoother than this keeps its reflections sharp.


def denoise(sums: NDArray, roughness: NDArray) -> Light:
    """The image, from the sums of `trace` and the roughness at each pixel."""
    layers = np.ascontiguousarray(sums.transpose(2, 0, 1))
    count = layers[COUNT].copy()
    layers /= count
    guide = np.concatenate([layers[NORMAL : NORMAL + 3], [np.log(layers[NEARNESS] + 1e-6), count]])
    albedo, coat = layers[ALBEDO : ALBEDO + 3] + 1e-3, layers[COAT] + 1e-3
    diffuse = _smooth(layers[DIFFUSE : DIFFUSE + 3] / albedo, guide, ENOUGH / count)
    wanted = np.where(roughness < MIRROR, 16, ENOUGH).astype(np.float32) * (layers[COAT] > 1e-6)
    glossy = _smooth(layers[GLOSSY : GLOSSY + 3] / coat, guide, wanted / count)
    return np.ascontiguousarray(
        (layers[EXACT : EXACT + 3] + diffuse * albedo + glossy * coat).transpose(1, 2, 0)
    )


def _smooth(layer: NDArray, guide: NDArray, pixels_wanted: NDArray) -> NDArray:
    for step in (1, 2, 4):
        smoothed = layer.copy()
        _pass(layer, guide, pixels_wanted > step * step, step, smoothed)
        layer = smoothed
    return layer


@kernel
def _pass(layer: Any, guide: Any, wanted: Any, step: int, smoothed: Any) -> None:
    height, width = wanted.shape
    for y in range(height):
        for x in range(width):
            if not wanted[y, x]:
                continue
            red = green = blue = total = 0.0
            # The more samples a pixel has gathered, the surer it is that a step in brightness is a shadow.
            own, sureness = layer[1, y, x], 0.07 * guide[4, y, x] * (step * step - 1)
            for down in range(-1, 2):
                row = np.uint64(min(max(y + down * step, 0), height - 1))
                for across in range(-1, 2):
                    column = np.uint64(min(max(x + across * step, 0), width - 1))
                    unlike = 30 / step**2 * (guide[3, row, column] - guide[3, y, x]) ** 2
                    unlike += (
                        sureness * ((layer[1, row, column] - own) / (layer[1, row, column] + own + 0.05)) ** 2
                    )
                    for axis in range(3):
                        unlike += 2.5 * (guide[axis, row, column] - guide[axis, y, x]) ** 2
                    weight = (2 - abs(down)) * (2 - abs(across)) * max(0.0, 1 - unlike) ** 2
                    red += weight * layer[0, row, column]
                    green += weight * layer[1, row, column]
                    blue += weight * layer[2, row, column]
                    total += weight
            smoothed[0, y, x], smoothed[1, y, x], smoothed[2, y, x] = red / total, green / total, blue / total
