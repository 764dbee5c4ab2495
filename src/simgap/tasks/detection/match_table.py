"""The match table of a whole comparison. It is the largest thing that we write, so it comes in pieces."""

from collections.abc import Sequence
from functools import partial

import polars as pl

from simgap.core.scenes import scene_names
from simgap.tasks.detection.matching import Matches
from simgap.tasks.detection.overlaps import frame_pieces

_BOXES_AT_ONCE = 500_000
_PLACE = ("labelled", "scene", "sequence", "frame")


def _piece(domain: str, matches: Matches, frames: pl.DataFrame, start: int, stop: int) -> pl.DataFrame:
    table = matches.table(start, stop)
    names = pl.lit(domain).alias("domain"), pl.lit(matches.model).alias("model")
    places = frames[table["index"]]
    table = table.select(*names, *places.select(_PLACE), pl.exclude("index"), *places.drop(_PLACE))
    return table.filter("labelled").drop("labelled").cast({pl.Categorical: pl.String})


def object_table(scored: Sequence[tuple[str, Matches]]) -> pl.LazyFrame:
    pieces = []
    for domain, matches in scored:
        frames = matches.dataset.frames
        frames = frames.select(
            "labelled",
            scene_names(frames),
            "sequence",
            "frame",
            "image",
            *matches.dataset.own_columns("frames"),
        )
        piece = partial(_piece, domain, matches, frames)
        schema, boxes = piece(0, 0).schema, len(matches.labels) + len(matches.predictions)
        pieces += [
            pl.defer(partial(piece, *ends), schema=schema)
            for ends in frame_pieces(len(frames), boxes, _BOXES_AT_ONCE)
        ]
    return pl.concat(pieces, how="diagonal_relaxed", parallel=False)
