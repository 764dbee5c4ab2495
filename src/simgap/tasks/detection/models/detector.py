"""A detector of any kind, and running it over image files."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl

from simgap.images.files import Rgb
from simgap.runtime import Arrays, FrameResult, digest, map_frames
from simgap.runtime.batches import GPU_BATCH
from simgap.runtime.model import Model
from simgap.tasks.detection.models.detections import Detections, Predict

SCHEMA = pl.Schema(
    {"position": pl.UInt32(), "class": pl.String()}
    | dict.fromkeys(["left", "top", "right", "bottom", "score"], pl.Float64())
)


class Detector(Model[Predict]):
    def __call__(
        self, images: Sequence[Rgb], *, paths: Sequence[str | Path] | None = None
    ) -> list[Detections]:
        """All of each image's detections. `paths` name the images in errors."""
        found = []
        for detections in self.checked(self.loaded(list(images)), paths):
            boxes = detections.boxes
            # A weak candidate can end before it starts. It covers nothing, so it gets no area.
            boxes[:, 2:] = np.maximum(boxes[:, 2:], boxes[:, :2])
            found.append(detections)
        return found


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

    The cache holds boxes of all scores, so one run serves every `confidence`.
    `position` is an index into `images`. An unreadable image raises `BadImage`, unless `skip_bad`.
    """
    detector.check_unchanged()

    def work(pixels: list[Rgb], paths: list[str | Path]) -> Iterator[Arrays]:
        return (found._asdict() for found in detector(pixels, paths=paths))

    results = map_frames(
        work,
        images,
        fingerprint=detector.fingerprint and digest(detector.fingerprint, "boxes"),
        batch_size=detector.batch or GPU_BATCH,
        description=f"Running {detector.name}",
        skip_bad=skip_bad,
        gpu=detector.finds_gpu,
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
