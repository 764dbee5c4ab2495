"""Between an image's stored values and the light that they stand for (IEC 61966-2-1, sRGB)."""

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from simgap.images.files import Rgb

Light = NDArray[np.float32]
"""Height × width × RGB in linear light, where 1 is white and a lamp may be far more."""

LUMINANCE = np.array([0.2126, 0.7152, 0.0722], np.float32)


def decode(stored: ArrayLike) -> Light:
    """Linear light from sRGB values that run from 0 to 255."""
    share = np.asarray(stored) / 255
    return np.where(share <= 0.04045, share / 12.92, ((share + 0.055) / 1.055) ** 2.4).astype(np.float32)


LEVELS = decode(np.arange(256))
_STEPS = 2**16 - 1
_NEAREST_LEVEL = np.searchsorted(decode(np.arange(255) + 0.5), np.arange(_STEPS + 1) / _STEPS).astype(
    np.uint8
)


def to_light(image: Rgb) -> Light:
    return np.asarray(cv2.LUT(image, LEVELS), np.float32)


def to_image(light: Light) -> Rgb:
    """The inverse of `to_light`. Whatever is brighter than white is clipped, as by a sensor."""
    return _NEAREST_LEVEL.take((np.clip(light, 0, 1) * _STEPS + 0.5).astype(np.uint16))
