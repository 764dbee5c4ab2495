"""Structural similarity (Wang et al., 2004), with scikit-image's default window and constants."""

import numpy as np
from numba import njit

from simgap.images.files import Rgb

WINDOW = 7
_AREA = WINDOW**2
# The paper's two constants, on the scale of window sums and not of means.
_C1, _C2 = (0.01 * 255 * _AREA) ** 2, (0.03 * 255) ** 2 * _AREA * (_AREA - 1)


def ssim(real: Rgb, sim: Rgb) -> float:
    """The mean over all whole 7×7 windows and the three channels."""
    height, width, _ = real.shape
    total = _summed(real.reshape(height, -1), sim.reshape(height, -1))
    return total / (3 * (height - WINDOW + 1) * (width - WINDOW + 1))


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})
def _summed(real: np.ndarray, sim: np.ndarray) -> float:
    """Rows hold the channels interleaved. All sums are whole numbers, so nothing is lost to cancellation."""
    height, length = real.shape
    windows = length - 3 * (WINDOW - 1)
    # Over the last seven rows, and then over seven columns: x, y, x² + y² and xy.
    down, across = np.zeros((4, length), np.int32), np.empty((4, windows), np.int32)
    total = 0.0
    for row in range(height):
        _add_row(down, real[row], sim[row], 1)
        if row < WINDOW - 1:
            continue
        for moment in range(4):
            columns, sums = down[moment], across[moment]
            for at in range(windows):
                held = 0
                for step in range(WINDOW):
                    held += columns[at + 3 * step]
                sums[at] = held
        for at in range(windows):
            x, y = np.float64(across[0, at]), np.float64(across[1, at])
            product, squares = x * y, x * x + y * y
            covariance = _AREA * np.float64(across[3, at]) - product
            variances = _AREA * np.float64(across[2, at]) - squares
            total += (2 * product + _C1) * (2 * covariance + _C2) / ((squares + _C1) * (variances + _C2))
        _add_row(down, real[row - WINDOW + 1], sim[row - WINDOW + 1], -1)
    return total


@njit(cache=True, nogil=True)
def _add_row(sums: np.ndarray, real: np.ndarray, sim: np.ndarray, sign: int) -> None:
    for at in range(len(real)):
        x, y = np.int32(real[at]), np.int32(sim[at])
        sums[0, at] += sign * x
        sums[1, at] += sign * y
        sums[2, at] += sign * (x * x + y * y)
        sums[3, at] += sign * x * y
