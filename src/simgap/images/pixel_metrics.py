"""The seven metrics between paired frames that need only their pixels."""

import math

import numpy as np
from numba import njit
from PIL import Image

from simgap.errors import InputError
from simgap.images.files import Rgb
from simgap.images.sizes import same_size
from simgap.images.ssim import WINDOW, ssim
from simgap.images.texture import texture

# Added to each bin's share for KL, which one empty bin would make infinite.
EMPTY_BIN = 1e-10


class TooSmall(InputError):
    """A frame that holds no whole SSIM window."""


def pair_metrics(real: Rgb, sim: Rgb, /) -> dict[str, float]:
    """`ssim`, `psnr`, `mse`, `tsi`, `wd`, `kl` and `histi` of two uint8 RGB arrays.

    The metrics are those of Lambertenghi and Stocco (2024). Frames of slightly different size are first
    brought to one by `simgap.images.sizes.same_size`. Only KL depends on the order.

    >>> black = np.zeros((8, 8, 3), np.uint8)
    >>> found = pair_metrics(black, black + 16)
    >>> found["mse"], round(found["psnr"], 2), found["wd"]
    (256.0, 24.05, 16.0)
    """
    real, sim = same_size(_checked(real), _checked(sim))
    mse = _squared_error(real.reshape(-1), sim.reshape(-1)) / real.size
    first, second = _histogram(real), _histogram(sim)
    p, q = ((shares + EMPTY_BIN) / (1 + 256 * EMPTY_BIN) for shares in (first, second))
    return {
        "ssim": ssim(real, sim),
        "psnr": 10 * math.log10(255**2 / mse) if mse else math.inf,
        "mse": mse,
        "tsi": float(np.abs(texture(real) - texture(sim)).sum()),
        "wd": float(np.abs(np.cumsum(first - second)[:-1]).sum()),
        "kl": float(p @ np.log(p / q)),
        "histi": float(np.minimum(first, second).sum()),
    }


def _checked(given: Rgb) -> Rgb:
    image = np.asarray(given)
    if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3:
        raise InputError(
            f"An image is {image.dtype} of shape {image.shape}",
            "Give uint8 arrays of shape (height, width, 3), as simgap.images.files.read_rgb returns them.",
        )
    if min(image.shape[:2]) < WINDOW:
        raise TooSmall(f"a frame is {image.shape[1]}×{image.shape[0]}", f"SSIM needs {WINDOW} pixels a side.")
    return image


def _histogram(image: Rgb) -> np.ndarray:
    """The share of each value, over all channels."""
    return np.reshape(Image.fromarray(image).histogram(), (3, 256)).sum(0) / image.size


@njit(cache=True, nogil=True)
def _squared_error(real: np.ndarray, sim: np.ndarray) -> int:
    total = np.int64(0)
    for at in range(len(real)):
        total += (np.int32(real[at]) - np.int32(sim[at])) ** 2
    return int(total)
