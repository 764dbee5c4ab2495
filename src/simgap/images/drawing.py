"""Boxes on frames, for people to look at."""

import io
from collections.abc import Iterable
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageFont

from simgap.images.files import Rgb

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = {
    "hit": "#56b4e9",
    "miss": "#f0e442",
    "false positive": "#ff5c1a",
    "ignored": "#bbbbbb",
    "label": "#f0e442",
    "prediction": "#56b4e9",
    "attended": "#ffffff",
    "relevant": "#2ee6a8",
}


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
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=82)
    return buffer.getvalue()
