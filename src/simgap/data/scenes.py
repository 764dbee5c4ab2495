"""Lays out the frames that two data sets compare, and finds the repeats among them."""

import numpy as np
import polars as pl

from simgap.core import ids
from simgap.core.dataset import Dataset
from simgap.core.scenes import ALL, Layout, Pairing, SceneFrames, scene_names
from simgap.core.task import task_of
from simgap.io.names import each_once
from simgap.stats.gap import Sampling


def frame_copies(dataset: Dataset, model: str | None = None) -> np.ndarray:
    """For each frame, the index of the first frame that shows the same, in whatever sequence."""
    found = dataset.predictions if model is None else dataset.predictions_of(model)
    return task_of(dataset).reading.copies(dataset, found)


def _ranks(names: pl.Series) -> pl.Series:
    return each_once(names, lambda name: name.rank("dense"))


def _frames(dataset: Dataset, labelled: bool) -> pl.DataFrame:
    frames = dataset.frames.select(
        "index",
        "labelled",
        scene=scene_names(dataset.frames),
        sequence=pl.coalesce("inferred_sequence", _ranks(dataset.frames["sequence"])),
        copy=frame_copies(dataset),
        content=task_of(dataset).reading.content(dataset),
    )
    frames = frames.with_columns(key=each_once(frames["scene"], ids.group_key))
    return frames.filter("labelled") if labelled else frames


def _sampling(frames: pl.DataFrame, fixed_mix: bool = False) -> Sampling:
    sequences, content = frames["sequence"].to_numpy().astype(int), frames["content"].to_numpy()
    scenes = _ranks(frames["key"]).to_numpy().astype(int) if fixed_mix else None
    return Sampling(sequences, scenes, content, frames["copy"].to_numpy())


def _rows(frames: pl.DataFrame, column: str = "index") -> np.ndarray:
    return frames[column].to_numpy().astype(np.int64)


def _others(frames: pl.DataFrame, compared: pl.DataFrame) -> list[str]:
    names = frames.join(compared, on="key", how="anti", maintain_order="left")["scene"].unique(
        maintain_order=True
    )
    return [name for name in names if name != ALL]


def _paired(real: pl.DataFrame, sim: pl.DataFrame, pairs: pl.DataFrame, stated: bool) -> Layout:
    first = real.join(pairs, left_on="index", right_on="real", maintain_order="left")
    both = first.join(sim, left_on="sim", right_on="index", maintain_order="left")
    paired_sim = both.select(key="key_right")
    if (both["scene"] == ALL).all():
        both = both.with_columns(scene="scene_right", key="key_right")
    parts = [] if (both["scene"] == ALL).all() else both.partition_by("key", maintain_order=True)
    scenes = [SceneFrames(ALL, _rows(both), _rows(both, "sim"), _sampling(both, stated))]
    scenes += [
        SceneFrames(part["scene"][0], _rows(part), _rows(part, "sim"), _sampling(part)) for part in parts
    ]
    compared = real.join(both, on="index", how="semi")
    unpaired = [
        len(side.join(used, on="key", how="semi")) - len(both)
        for side, used in ((real, compared), (sim, paired_sim))
    ]
    return Layout(scenes, _others(real, compared), _others(sim, paired_sim), *unpaired)


def lay_out(real: Dataset, sim: Dataset, pairing: Pairing, *, labelled: bool = True) -> Layout:
    """Of the labelled frames, or of all of them."""
    if own := task_of(real).reading.laid_out(real, sim, pairing):
        return own
    first, second = _frames(real, labelled), _frames(sim, labelled)
    stated = real.scenes_stated or sim.scenes_stated
    if pairing.pairs is not None:
        return _paired(first, second, pairing.pairs, stated)
    only = _others(first, second), _others(second, first)
    shared = pl.col("key").is_in(list(set(first["key"].unique()) & set(second["key"].unique()) - {ALL}))
    if first.filter(shared).is_empty():
        return Layout(
            [SceneFrames(ALL, _rows(first), _rows(second), (_sampling(first), _sampling(second)))], *only
        )
    first, second = first.filter(shared), second.filter(shared)
    sampling = _sampling(first, True), _sampling(second, True)
    scenes = [SceneFrames(ALL, _rows(first), _rows(second), sampling, scenes_vary=not stated)]
    sim_scenes = second.partition_by("key", as_dict=True)
    for key, part in first.partition_by("key", as_dict=True).items():
        other = sim_scenes[key]
        sampling = _sampling(part), _sampling(other)
        scenes.append(SceneFrames(part["scene"][0], _rows(part), _rows(other), sampling))
    return Layout(scenes, *only)
