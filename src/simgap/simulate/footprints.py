"""Rectangles on the ground, as (x, y, heading, length, width) along an array's last axis."""

import numpy as np
from numpy.typing import NDArray


def overlap(first: NDArray, second: NDArray) -> NDArray:
    """Whether each pair overlaps: it does unless the direction of one of the four sides separates them."""
    offset, turn = second[..., :2] - first[..., :2], second[..., 2] - first[..., 2]
    cosine, sine = np.abs(np.cos(turn)), np.abs(np.sin(turn))
    touching = np.ones(turn.shape, bool)
    for own, other in ((first, second), (second, first)):
        along = offset[..., 0] * np.cos(own[..., 2]) + offset[..., 1] * np.sin(own[..., 2])
        across = offset[..., 1] * np.cos(own[..., 2]) - offset[..., 0] * np.sin(own[..., 2])
        touching &= 2 * np.abs(along) < own[..., 3] + cosine * other[..., 3] + sine * other[..., 4]
        touching &= 2 * np.abs(across) < own[..., 4] + sine * other[..., 3] + cosine * other[..., 4]
    return touching
