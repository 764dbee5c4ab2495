"""The chosen cases and their frames, as thumbnails and outlines within the room that the report has."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import polars as pl
from PIL import Image

from simgap.bars import progress
from simgap.core.cases import Canvas, Row, Size
from simgap.core.dataset import CORNERS
from simgap.core.examples import Album
from simgap.core.gallery import Case, Frame, Side
from simgap.images.drawing import Box, as_jpeg
from simgap.images.files import BadImage, read_image
from simgap.runtime.items import ahead
from simgap.workflows.gallery.canvases import crop_around, cropped, reach, size_of
from simgap.workflows.gallery.failures import DomainCases

# For all galleries of a result together.
MAX_BYTES, MAX_SHAPES = 7_000_000, 30_000
MAX_WIDTH, CROP_WIDTH = 1280, 280
# The share of the bytes that is for whole frames. The rest is for crops.
_FOR_FRAMES = 0.75
# With the bytes limited, a moderate quality leaves room for more pixels.
_QUALITY = 72
_THREADS = 4


def _fitted(image: Image.Image, width: int, room: float) -> tuple[bytes, int]:
    """A JPEG of at most so many bytes, and its width."""
    while True:
        small = image.copy() if max(image.size) > width else image
        small.thumbnail((width, width), Image.Resampling.HAMMING)
        jpeg = as_jpeg(small, _QUALITY)
        if len(jpeg) <= room or max(small.size) <= 32:
            return jpeg, small.width
        width = int(0.95 * max(small.size) * (room / len(jpeg)) ** 0.5)


def _thumbnails(canvas: Canvas, size: Size, crops: Sequence[Box], room: float) -> dict[int, bytes]:
    """By its position, that of each crop for which the frame's is too coarse. The frame's is at -1."""
    if not canvas.image:
        return {}
    image = read_image(canvas.image)
    image.info.clear()  # Pillow would copy comments into the thumbnails.
    if canvas.overlay is not np.asarray:
        image = Image.fromarray(canvas.overlay(np.array(image)))
    jpeg, width = _fitted(image, MAX_WIDTH, _FOR_FRAMES * room * len(crops))
    jpegs = {-1: jpeg}
    for at, crop in enumerate(crops):
        share = (crop[2] - crop[0]) / size[0]
        if share * width < min(CROP_WIDTH, 0.9 * share * image.width) and share < 1:
            jpegs[at] = _fitted(cropped(image, size, crop), CROP_WIDTH, (1 - _FOR_FRAMES) * room)[0]
    return jpegs


class _Frames:
    """The frames of one domain that are shown, by their places."""

    def __init__(self, domain: DomainCases, places: Sequence[int], album: Album, crops: int) -> None:
        self.domain, self.album, self.crops = domain, album, crops
        self.canvases = {at: domain.cases.canvas(domain.scored, int(domain.frames[at])) for at in places}
        self.table = domain.on(np.array(places, int))
        farthest = reach(self.table)
        self.sizes = {at: size_of(canvas, farthest) for at, canvas in self.canvases.items()}

    @cached_property
    def cases(self) -> dict[int, list[Row]]:
        """The failures come first, so that they are the last to be left out."""
        found = defaultdict[int, list[Row]](list)
        for case in self.table.sort(
            "error", descending=True, nulls_last=True, maintain_order=True
        ).to_dicts():
            found[case["position"]].append(case)
        return found

    def thumbnails(self, place: int, crops: Sequence[Box]) -> dict[int, bytes] | BadImage:
        canvas, room = self.canvases[place], MAX_BYTES / self.crops
        try:
            return _thumbnails(canvas, self.sizes[place], crops, room) if self.album.enabled else {}
        except BadImage as error:  # The scores came from prediction files, and stand without it.
            return error

    def draw(
        self, place: int, crops: Sequence[Box], jpegs: dict[int, bytes] | BadImage
    ) -> tuple[Frame, dict[int, str]]:
        """Also the names of the crops' own thumbnails."""
        domain, size, names, notes = self.domain, self.sizes[place], {}, []
        if isinstance(jpegs, BadImage):
            notes.append(f"{jpegs.path} cannot be read.")
        else:
            names = {at: self.album.add(jpeg) for at, jpeg in jpegs.items()}
        shapes = [shape for case in self.cases[place] for shape in domain.cases.shapes(case, size)]
        drawn = shapes[: MAX_SHAPES * len(crops) // self.crops]
        if len(drawn) < len(shapes):
            notes.append(f"Only {len(drawn):,} of its {len(shapes):,} outlines are drawn, failures first.")
        row = domain.scored.dataset.frames.row(int(domain.frames[place]), named=True)
        frame = Frame(
            domain.name, row["sequence"], row["frame"], size, names.get(-1), drawn[::-1], " ".join(notes)
        )
        return frame, names


def _both_sides(row: Row, paired: bool) -> list[Row | None]:
    """The case in each domain. On a paired frame, a missing counterpart still has its `position`."""
    other = {name.removeprefix("other_"): row[name] for name in row if name.startswith("other_")}
    if paired:
        other["position"] = row["position"]
    both = [row, other if other.get("position") is not None else None]
    return both[::-1] if row["_side"] else both


def _same_place(case: Row, size: Size, other_size: Size) -> Row:
    zoom = 2 * [other_size[0] / size[0], other_size[1] / size[1]]
    return {name: case[name] * by for name, by in zip(CORNERS, zoom, strict=True) if name in case}


def draw(
    domains: Sequence[DomainCases], kept: pl.DataFrame, paired: bool, album: Album, galleries: int
) -> tuple[list[Frame], list[Case]]:
    leads = kept.to_dicts()
    # For each domain and place, the cases that show that frame, with their positions in `kept`.
    shown = [defaultdict[int, list[tuple[int, Row]]](list) for _ in domains]
    for at, lead in enumerate(leads):
        for side, case in enumerate(_both_sides(lead, paired)):
            if case:
                shown[side][case["position"]].append((at, case))
    count = len(kept) * len(domains) * galleries
    sources = [_Frames(one, list(places), album, count) for one, places in zip(domains, shown, strict=True)]
    frames, sides = list[Frame](), [list[Side | None]([None] * len(domains)) for _ in leads]
    wanted = []
    for side, source in enumerate(sources):
        for place, cases in shown[side].items():
            size = source.sizes[place]
            boxes = [
                _same_place(leads[at], sources[1 - side].sizes[place], size) if case["row"] is None else case
                for at, case in cases
            ]
            wanted.append((side, place, [crop_around(box, size) for box in boxes]))
    # Pillow releases the GIL.
    made = ahead(lambda one: sources[one[0]].thumbnails(*one[1:]), wanted, _THREADS, len(wanted))
    for (side, place, crops), jpegs in zip(progress(wanted, "Drawing the gallery"), made, strict=True):
        size, task = sources[side].sizes[place], sources[side].domain.cases
        frame, details = sources[side].draw(place, crops, jpegs)
        for number, ((at, case), crop) in enumerate(zip(shown[side][place], crops, strict=True)):
            caption, shapes = (
                ("", []) if case["row"] is None else (task.caption(case), task.shapes(case, size))
            )
            outcome, score = case["outcome"], case.get("score")
            sides[at][side] = Side(len(frames), outcome, score, caption, shapes, crop, details.get(number))
        frames.append(frame)
    return frames, [Case(lead["scene"], own, lead["_side"]) for lead, own in zip(leads, sides, strict=True)]
