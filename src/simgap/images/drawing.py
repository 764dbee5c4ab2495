"""Boxes on frames, for people to look at."""

import io
import math
from collections.abc import Iterable
from typing import NamedTuple

import msgspec
from PIL import Image, ImageDraw, ImageFont

from simgap.images.files import Rgb

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = {
    "hit": "#56b4e9",
    "miss": "#f0e442",
    "false positive": "#ff5c1a",
    "identity switch": "#e36fd0",
    "ignored": "#bbbbbb",
    "label": "#f0e442",
    "prediction": "#56b4e9",
    "attended": "#ffffff",
    "relevant": "#2ee6a8",
}

# Full lock is drawn this far from straight ahead.
_LOCK = math.radians(60)
# Left, top, right and bottom.
Box = tuple[float, float, float, float]


class Shape(msgspec.Struct, frozen=True, array_like=True):
    """An outline that is drawn over a picture, and not into it."""

    # One of `COLOURS`.
    kind: str
    # The x and y of each point in turn. Two points are a line, and more are a closed polygon.
    points: tuple[float, ...]
    text: str = ""
    # `kind` holds for score thresholds up to this.
    score: float | None = None

    @classmethod
    def of_box(cls, kind: str, box: Box, text: str = "", score: float | None = None) -> "Shape":
        left, top, right, bottom = (round(edge, 1) for edge in box)
        return cls(kind, (left, top, right, top, right, bottom, left, bottom), text, score)


class Mark(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float
    kind: str
    text: str = ""


def annotated_jpeg(pixels: Rgb, marks: Iterable[Mark], width: int = 900) -> bytes:
    scale = min(width / pixels.shape[1], width / pixels.shape[0], 2)
    image = Image.fromarray(pixels).resize(
        (round(pixels.shape[1] * scale) or 1, round(pixels.shape[0] * scale) or 1)
    )
    pen, font, captions = ImageDraw.Draw(image), ImageFont.load_default(13), list[tuple[float, ...]]()
    for mark in marks:
        left, top, right, bottom = (min(max(edge * scale, -9), width + 9) for edge in mark[:4])
        pen.rectangle(
            (left, top, right, bottom), outline=COLOURS[mark.kind], width=1 if mark.kind == "ignored" else 2
        )
        at = max(left, 0) + 2, max(top - 15, 0)
        box = pen.textbbox(at, mark.text, font=font)
        # In a crowd, only the first of overlapping captions can be read.
        if mark.text and all(
            box[0] > c[2] or box[2] < c[0] or box[1] > c[3] or box[3] < c[1] for c in captions
        ):
            pen.text(at, mark.text, COLOURS[mark.kind], font, stroke_width=2, stroke_fill="black")
            captions.append(box)
    return as_jpeg(image)


def as_jpeg(image: Image.Image, quality: int = 82) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=quality)
    return buffer.getvalue()


def needle(angle: float, width: float, height: float) -> tuple[float, float, float, float]:
    """The foot and the tip of a line for a steering angle, as a share of full lock. Positive points right."""
    turn = _LOCK * min(max(angle, -1.5), 1.5)
    tip = width / 2 + 0.45 * height * math.sin(turn), height * (0.97 - 0.45 * math.cos(turn))
    return width / 2, round(0.97 * height, 1), round(tip[0], 1), round(tip[1], 1)
