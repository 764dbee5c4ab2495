"""What a filtered check leaves out. Each omission is a doubt if it matters, and a note if not."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from simgap.core.check import MAX_LEFT_OUT, Check, Doubt
from simgap.core.comparison import Comparison
from simgap.core.conditions import columns_in, texts_in
from simgap.core.filters import Columns, Filter, Selected
from simgap.core.scenes import SceneFrames, scene_names
from simgap.io.own_columns import YES_OR_NO
from simgap.stats.gap import Sampling


class Omission(NamedTuple):
    doubt: Doubt
    matters: bool


def unknown_values(check: Check, frames: SceneFrames, real: Selected, sim: Selected) -> Iterator[Omission]:
    for side, selected in (("real", real), ("simulated", sim)):
        noun, unknown, met = selected.unknown()
        # A pair of frames has the values of its real frame, and is counted there.
        repeated = selected is sim and noun != "objects" and isinstance(frames.sampling, Sampling)
        if unknown and not repeated:
            finding = (
                f"{unknown:,} {side} {noun} lack a value that `{check.where}` needs and were left out, "
                f"while {met:,} meet it."
            )
            doubt = Doubt(
                "unknown-values", finding, "Fill in the values, exclude them with `is not null`", check.name
            )
            yield Omission(doubt, unknown > MAX_LEFT_OUT * (unknown + met))


def scenes(
    comparison: Comparison, check: Check, frames: SceneFrames, real: Selected, sim: Selected
) -> Iterator[Omission]:
    """The stated scenes in which only the real side has any of the selected frames or objects."""
    of_real, of_sim = frames.sampling_of(0).scenes, frames.sampling_of(1).scenes
    if of_real is None or of_sim is None or frames.scenes_vary:
        return
    wanted, held = (
        np.bincount(of_real, real.per_frame[frames.real]),
        np.bincount(of_sim, sim.per_frame[frames.sim]),
    )
    names = scene_names(comparison.real.dataset.frames)
    for at in np.flatnonzero((wanted > 0) & (held == 0)):
        name = names[int(frames.real[np.argmax(of_real == at)])]
        finding = (
            f"{name} has {wanted[at]:,.0f} real {real.noun} for {check.name}, and none in {check.simulator}."
        )
        yield Omission(
            Doubt("missing-scene", finding, "Simulate them", name), wanted[at] > MAX_LEFT_OUT * wanted.sum()
        )


def classes(check: Check, real: Selected, sim: Selected, *, rare: bool) -> Iterator[Omission]:
    """Those that the simulation lacks within the filter. A mean over classes would leave them out."""
    if not check.where:
        return
    wanted, held = real.class_counts(), sim.class_counts()
    for name, count in wanted.items():
        if name not in held:
            finding = f"{check.name} has {count:,} real objects of {name}, and none in {check.simulator}."
            matters = rare or count > MAX_LEFT_OUT * sum(wanted.values())
            yield Omission(Doubt("missing-class", finding, "Simulate them", name), matters)


def unlike_pairs(comparison: Comparison, check: Check, frames: SceneFrames) -> Iterator[Omission]:
    """Pairs whose simulated frame, by its own columns, does not meet the condition."""
    if not check.where or not isinstance(frames.sampling, Sampling):
        return
    if (own := Columns.of(comparison.sim)).lacking(columns_in(check.where)):
        return
    kept, unknown = Filter(check.where, own).frames
    if unlike := int(np.count_nonzero(~(kept | unknown)[frames.sim])):
        finding = (
            f"In {unlike:,} of {len(frames.sim):,} pairs, the real frame meets `{check.where}` "
            "and the simulated one does not."
        )
        # Near the edge of a band some pairs always fall on both sides of it, so only most are a doubt.
        doubt = Doubt("missing-subset", finding, "Simulate that condition", check.name)
        yield Omission(doubt, unlike > len(frames.sim) / 2)


def unseen_texts(check: Check, real: Filter) -> Iterator[str]:
    """A misspelt value in a list, or after `!=`, still leaves a condition with matches."""
    if not check.where or not (texts := texts_in(check.where)):
        return
    for name in columns_in(check.where):
        values = real.columns.table_of(name).select(pl.col(name).unique()).collect()[name]
        written = values.cast(pl.String).str.strip_chars().str.to_lowercase()
        seen = set(YES_OR_NO if values.dtype == pl.Boolean else written)
        texts = [text for text in texts if text not in seen]
    for text in texts:
        yield f"`{check.where}` names '{text}', which the real data does not have."
