"""What a result keeps of the real mix: each scene's like-for-like gap, and the weights."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from msgspec import structs

from simgap.core.comparison import Comparison, sided
from simgap.core.dataset import CORNERS
from simgap.core.gaps import gaps
from simgap.core.like_for_like import LikeForLikeRow
from simgap.tasks.detection.explain.like_for_like import Mix
from simgap.tasks.detection.explain.sample import Shortfall

_WEIGHTS = pl.Schema(
    dict.fromkeys(("simulator", "model", "unit", "sequence", "frame", "label_class"), pl.String())
    | dict.fromkeys((*(f"label_{corner}" for corner in CORNERS), "weight"), pl.Float64())
)


def like_for_like_rows(
    mixes: Sequence[Mix], whole: Comparison, shortfalls: Mapping[str, Shortfall]
) -> Iterator[LikeForLikeRow]:
    """`mixes` are of the scenes of `whole`, or of a sample of them."""
    for mix, row in zip(mixes, gaps(whole), strict=True):
        scene = mix.scene
        # The plain gap must not pass for one that could not be had.
        figures: dict[str, Any] = dict.fromkeys(("real", "sim", "gap", "low", "high"))
        if not mix.obstacle:
            shortfall = shortfalls[scene.name]
            own = mix if shortfall.steps is None else replace(mix, measures=shortfall.stepped(mix.measures))
            gap = shortfall.added_to(own.gap, scene.margin)
            gap = sided(gap, scene.margin, scene.side, scene.metric)
            shared = "real", "sim", "low", "high", "verdict", "real_effective_frames", "sim_effective_frames"
            figures = {name: getattr(gap, name) for name in shared}
            figures |= {"gap": gap.estimate, "real_frames": len(scene.real), "sim_frames": len(scene.sim)}
        if reason := mix.untested:
            figures["verdict"] = "untested"
        yield LikeForLikeRow(
            **structs.asdict(structs.replace(row, **figures, more_frames=None)),
            uncovered=mix.uncovered,
            reason=reason,
            matched=mix.matched,
            unmatched=mix.unmatched,
        )


def weights(comparison: Comparison, mix: Mix) -> Iterator[pl.LazyFrame]:
    """The objects' weights average 1, and the frames' are on the same scale."""
    if not mix.weights:
        return
    scene, sim = mix.scene, comparison.sim
    objects = sim.labels.lazy().select("sequence", "frame", pl.col("class", *CORNERS).name.prefix("label_"))
    frames = sim.dataset.frames.lazy().select("sequence", "frame")
    rows = scene.alike(scene.metric)[1].object_row, scene.frames.sim
    for unit, table, at, own in zip(("object", "frame"), (objects, frames), rows, mix.weights, strict=True):
        names = {"simulator": comparison.simulator, "model": comparison.model, "unit": unit}
        yield (
            table.select(pl.all().gather(at))
            .cast({pl.Categorical: pl.String})
            .with_columns(
                weight=own / np.mean(mix.weights[0]), **{name: pl.lit(text) for name, text in names.items()}
            )
        )


def weights_table(parts: Sequence[pl.LazyFrame]) -> pl.DataFrame:
    return pl.concat([pl.LazyFrame(schema=_WEIGHTS), *parts], how="diagonal").collect()
