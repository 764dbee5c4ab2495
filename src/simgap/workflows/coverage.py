"""The real scenes, classes and frames that a simulation lacks."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from msgspec.structs import replace

from simgap.core.check import MAX_LEFT_OUT, Check, Doubt
from simgap.core.dataset import Dataset
from simgap.core.ids import frame_names
from simgap.core.scenes import ALL, Layout, scene_names


def missing_scenes(real: Dataset, sim: Dataset, layout: Layout) -> list[str]:
    """Stated scenes only. A simulation that states none can stand for a single real one."""
    if not real.scenes_stated or (len(layout.only_real) == len(layout.scenes) == 1 and not sim.scenes_stated):
        return []
    return layout.only_real


def missing_frames(
    real: Dataset, sim: Dataset, layout: Layout, pooled: Check, within: np.ndarray | None = None
) -> Iterator[tuple[Check, Doubt]]:
    """Whole scenes, and large shares of the other frames. `pooled` is the check of all frames, unscored.

    `within` is true for the real frames that matter, which by default are all.
    """
    compared = np.zeros(len(real.frames), bool)
    compared[layout.scenes[0].real] = True
    frames = real.frames.select(
        "labelled", "sequence", "frame", scene_names(real.frames), left_out=pl.Series(~compared)
    )
    frames = frames if within is None else frames.filter(within)
    present = set(frames["scene"].unique())
    missing = [scene for scene in missing_scenes(real, sim, layout) if scene in present]
    for scene in missing:
        finding = f"{sim.name} has no frames to compare with the real scene {scene}."
        remedy = "Simulate it, give its simulated frames that name"
        yield replace(pooled, name=scene, scene=scene), Doubt("missing-scene", finding, remedy, scene)
    labelled = frames.group_by("scene", maintain_order=True).agg(pl.col("labelled").any())
    for scene in labelled.filter(~pl.col("labelled"), real.scenes_stated)["scene"]:
        finding = f"The real scene {scene} has no labelled frames to test the model on."
        yield replace(pooled, name=scene, scene=scene), Doubt("missing-scene", finding, "Label some", scene)
    frames = frames.filter("labelled", ~pl.col("scene").is_in(missing))
    if not real.scenes_stated:
        frames = frames.with_columns(scene=pl.lit(ALL))
    for (scene,), own in frames.filter(pl.col("left_out").mean().over("scene") > MAX_LEFT_OUT).group_by(
        "scene", maintain_order=True
    ):
        left_out, place = own.filter("left_out"), "" if scene == ALL else f" in {scene}"
        finding = (
            f"{len(left_out):,} of the {len(own):,} real frames{place} have no counterpart in {sim.name}, "
            f"and were not compared ({frame_names(left_out, 2)})."
        )
        doubt = Doubt("missing-frames", finding, "Simulate them, leave them out of the real data")
        yield replace(pooled, name=f"unsimulated frames{place}", scene=str(scene)), doubt
