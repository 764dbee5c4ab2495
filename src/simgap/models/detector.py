"""A detector of any kind, and running it over image files."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl

from simgap.errors import InputError
from simgap.images.files import Rgb
from simgap.models.detections import BadOutput, Detections, Predict
from simgap.run import Arrays, FrameResult, digest, map_frames

# Scores are cached from here up, so that a higher confidence needs no new run.
FLOOR = 0.01
SCHEMA = pl.Schema(
    {"position": pl.UInt32(), "class": pl.String()}
    | dict.fromkeys(["left", "top", "right", "bottom", "score"], pl.Float64())
)


class Detector:
    """A model under test, which loads on its first call.

    `fingerprint` hashes all that decides its output. It is None for a callable that declares no version,
    whose results are never cached.
    """

    def __init__(self, name: str, identify: Callable[[], str | None], load: Callable[[], Predict]) -> None:
        self.name, self.fingerprint = name, identify()
        self._identify, self._load = identify, load

    def __repr__(self) -> str:
        return f"<Detector {self.name}>"

    def __call__(
        self, images: Sequence[Rgb], *, floor: float = FLOOR, paths: Sequence[str | Path] | None = None
    ) -> list[Detections]:
        """Each image's detections with scores from `floor`. `paths` name the images in errors."""
        found: list[Detections] = []
        try:
            for detections in self._predict(list(images), floor):
                boxes = detections.boxes
                # A weak candidate can end before it starts. It covers nothing, so it gets no area.
                boxes[:, 2:] = np.maximum(boxes[:, 2:], boxes[:, :2])
                found.append(detections.where(detections.scores >= floor))
        except BadOutput as error:
            problem, remedy = error.args
            path = paths[len(found)] if paths else None
            raise InputError(f"the model {self.name} gave {problem}", remedy, path) from error
        return found

    def check_unchanged(self) -> None:
        """Refuse to file one model's results under another's fingerprint."""
        if self._identify() != self.fingerprint:
            raise InputError(f"The model {self.name} has changed since it was opened", "Open it again.")

    @cached_property
    def _predict(self) -> Predict:
        predict = self._load()
        self.check_unchanged()
        return predict


@dataclass(frozen=True)
class Detected:
    """`table` has a row a box, `skipped` the positions of bad images, and `digest` hashes all the images."""

    table: pl.DataFrame
    skipped: list[int]
    digest: str


def detect(
    detector: Detector, images: Sequence[str | Path], *, confidence: float, skip_bad: bool = False
) -> Detected:
    """Every box with a score from `confidence`. The model runs only on images that the cache lacks.

    `position` is an index into `images`. An unreadable image raises `BadImage`, unless `skip_bad`.
    """
    detector.check_unchanged()
    floor = FLOOR if confidence >= FLOOR else 0.0

    def work(pixels: list[Rgb], paths: list[str | Path]) -> Iterator[Arrays]:
        return (found._asdict() for found in detector(pixels, floor=floor, paths=paths))

    results = map_frames(
        work,
        images,
        fingerprint=detector.fingerprint and digest(detector.fingerprint, floor),
        description=f"Running {detector.name}",
        skip_bad=skip_bad,
    )
    tables, skipped, contents = [pl.DataFrame(schema=SCHEMA)], [], digest()
    while chunk := list(islice(results, 1024)):
        tables.append(_table(chunk).filter(pl.col("score") >= confidence))
        skipped += [result.position for result in chunk if result.arrays is None]
        contents = digest(contents, [result.digest for result in chunk])
    return Detected(pl.concat(tables, rechunk=True), skipped, contents)


def _table(results: list[FrameResult]) -> pl.DataFrame:
    found = {result.position: Detections(**result.arrays) for result in results if result.arrays is not None}
    if not found:
        return pl.DataFrame(schema=SCHEMA)
    boxes, scores, names = (np.concatenate(column) for column in zip(*found.values(), strict=True))
    positions = np.repeat(list(found), [len(each.scores) for each in found.values()])
    return pl.DataFrame(dict(zip(SCHEMA, [positions, names, *boxes.T, scores], strict=True)), schema=SCHEMA)
