"""Image files to arrays and back."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps

from simgap.errors import InputError

Rgb = NDArray[np.uint8]
SUFFIXES = frozenset({".bmp", ".jpeg", ".jpg", ".png", ".ppm", ".tif", ".tiff", ".webp"})
MAX_PIXELS = 80_000_000
# Pillow goes by the content, and would hand a PostScript file called .png to Ghostscript.
_KINDS = ("JPEG", "PNG", "BMP", "PPM", "GIF", "TIFF", "WEBP")


class BadImage(InputError):
    """An image file that is missing, empty or cut short."""


@contextmanager
def _opened(path: str | Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path, formats=_KINDS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise ValueError(f"{image.width}×{image.height} is more than {MAX_PIXELS:,} pixels")
            yield image
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise BadImage(f"the image cannot be read ({error})", "Replace or remove it.", path) from error


def read_image(path: str | Path) -> Image.Image:
    """The image as it is displayed: upright, 8 bits, three channels."""
    with _opened(path) as image:
        if image.mode == "F" or (image.mode == "I" and image.format == "TIFF"):
            raise ValueError("its values are floating-point, signed or of 32 bits, so white is unknown")
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith("I"):  # Pillow would clip 16-bit grey instead of scaling it.
            return Image.fromarray((np.asarray(image) >> 8).astype(np.uint8)).convert("RGB")
        image.load()
        return image if image.mode == "RGB" else image.convert("RGB")


def read_rgb(path: str | Path) -> Rgb:
    return np.array(read_image(path))


def read_size(path: str | Path) -> tuple[int, int]:
    """The width and height that `read_rgb` would give, from the header alone."""
    with _opened(path) as image:
        # A PNG's own getexif would decode the pixels. A TIFF's size is upright already.
        orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation)
        turned = orientation in (5, 6, 7, 8) and image.format != "TIFF"
        return (image.height, image.width) if turned else image.size


def read_stored(path: str | Path) -> tuple[np.ndarray, NDArray[np.int64] | None]:
    """A mask's values as its file has them, and the 256 colours of its palette if it has one."""
    with _opened(path) as image:
        if image.format == "JPEG" or image.mode == "F":
            raise ValueError("a mask needs exact whole numbers, as in a PNG file")
        ImageOps.exif_transpose(image, in_place=True)
        stored, palette = np.asarray(image, np.uint8 if image.mode == "1" else None), image.getpalette()
        return stored, np.resize(palette, (256, 3)) if image.mode == "P" and palette else None


def read_mask(path: str | Path) -> tuple[NDArray[np.int64] | None, NDArray[np.int64]]:
    """A mask's class indexes, unless it is in colour, and its colours."""
    with _opened(path) as image:
        ImageOps.exif_transpose(image, in_place=True)
        colours = np.array(image.convert("RGB"), np.int64)
        if len(image.getbands()) == 1:
            return np.array(image, np.int64), colours
        return (None if np.ptp(colours, axis=2).any() else colours[..., 0]), colours
