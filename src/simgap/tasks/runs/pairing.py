"""Which real runs are compared with which simulated ones, and how they hang together."""

from dataclasses import replace

import numpy as np
import polars as pl

from simgap.core import ids
from simgap.core.dataset import Dataset
from simgap.core.scenes import ALL, Layout, Pairing, SceneFrames, scene_names
from simgap.errors import InputError
from simgap.stats.measure import Sampling
from simgap.tasks.runs import paths
from simgap.tasks.runs.columns import has_paths, has_runs, key, row_error

_PAIR = ["model", "scene", "pair"]


def has_scenarios(dataset: Dataset) -> bool:
    return "scenario" in dataset.frames.columns


def _keys(dataset: Dataset) -> pl.DataFrame:
    return dataset.frames.select("index", "model", "pair", "copy", scene=key(dataset.frames["scene"]))


def _with_real_scenes(sim: Dataset, real: Dataset) -> Dataset:
    """Unless both sides state scenes, a simulated run has that of its real scenario."""
    if real.scenes_stated and sim.scenes_stated:
        return sim
    scene: pl.Series | pl.Expr = pl.lit("")
    if (real.frames["scene"] != "").any():
        known = real.frames.select("pair", "scene").unique("pair", keep="first")
        scene = (
            sim.frames.select("pair")
            .join(known, "pair", "left", maintain_order="left")["scene"]
            .fill_null("")
        )
    return replace(sim, frames=sim.frames.with_columns(scene=scene), scenes_stated=real.scenes_stated)


def _refuse_unmatched(real: Dataset, sim: Dataset, lacking: pl.Series, scenarios: int) -> None:
    row, what = int(lacking.to_numpy().min()), "scenario" if has_scenarios(real) else "run"
    frames = real.frames
    name = f"{what} {frames[what][row]}"
    name += f" of {frames['model'][row]}" if len(real.models) > 1 else ""
    name += f" in the scene {frames['scene'][row]}" if real.scenes_stated else ""
    others = f" ({len(lacking):,} real ones have none)" if len(lacking) > 1 else ""
    if scenarios:
        remedy = (
            f"Simulate it or name it alike, or use --paired to compare only the {scenarios:,} on both sides."
        )
    elif has_paths(real):
        remedy = "Name the scenarios alike. In a table without a column scenario, each run is its own."
    else:
        remedy = f"Name the {what}s alike, or use --unpaired if the two sides drove different ones."
    raise row_error(real, row, f"{name} has no run in {sim.name}{others}", remedy)


def _paired_frames(real: Dataset, sim: Dataset, asked: bool | None) -> Pairing:
    if not asked:
        return Pairing(None, "Not paired. If frames with the same name show the same, use --paired.")
    first, second = (ids.with_keys(one.frames).select(*ids.KEYS, "model", "index") for one in (real, sim))
    pairs = first.join(second, [*ids.KEYS, "model"]).select(real="index", sim="index_right").sort("real")
    if pairs.is_empty():
        problem = f"no frame of {sim.name} has the name of one here, such as {real.frames['frame'][0]}"
        raise row_error(real, 0, problem, "Name paired frames alike, or drop --paired.")
    return Pairing(pairs, f"Paired, as asked: {len(pairs):,} frames have the same name on both sides.")


def _paired_runs(real: Dataset, sim: Dataset, asked: bool | None) -> tuple[Dataset, Pairing]:
    """`pairs` has the first real and simulated run of each scenario."""
    if asked is False:
        return sim, Pairing(None, "Not paired, as asked.")
    if has_scenarios(real) != has_scenarios(sim):
        lacking = sim if has_scenarios(real) else real
        if asked:
            raise InputError(
                f"{lacking.name} has no column scenario", "Add it, or drop --paired.", lacking.path
            )
        return sim, Pairing(None, f"Not paired: {lacking.name} has no column scenario.")
    if not (asked or has_scenarios(real)):
        return sim, Pairing(None, "Not paired: there is no column scenario.")
    sim = _with_real_scenes(sim, real)
    first, second = (_keys(one).group_by(_PAIR).agg(pl.min("index")) for one in (real, sim))
    # A model without any simulated run raises a doubt instead.
    first = first.join(second, "model", "semi") if len(real.models) > 1 else first
    joined = first.join(second, _PAIR, "left").select(real="index", sim="index_right")
    pairs, lacking_rows = joined.drop_nulls().sort("real"), joined.filter(pl.col("sim").is_null())["real"]
    if len(lacking_rows) and not (asked and len(pairs)):
        _refuse_unmatched(real, sim, lacking_rows, len(pairs))
    count, what = real.frames["pair"][pairs["real"]].n_unique(), "scenario" if has_scenarios(real) else "run"
    reason = f"Paired by {what}: {count:,} {'is' if count == 1 else 'are'} on both sides."
    if spare := second["pair"].n_unique() - count:
        reason += f" The {spare:,} that were only simulated are left out; simgap estimate uses them."
    return sim, Pairing(pairs, reason)


def paired(real: Dataset, sim: Dataset, asked: bool | None) -> tuple[Dataset, Pairing]:
    if has_runs(real) != has_runs(sim):
        lacking = sim if has_runs(real) else real
        raise InputError(
            f"{lacking.name} has no column run", "Give runs on both sides, or frames.", lacking.path
        )
    if not has_runs(real):
        return sim, _paired_frames(real, sim, asked)
    sim, pairing = _paired_runs(real, sim, asked)
    if has_paths(real) and has_paths(sim):
        sim = paths.with_real_distances(sim, real, paired=pairing.pairs is not None)
    return sim, pairing


def _clusters(runs: pl.DataFrame) -> np.ndarray:
    """Ids that are equal within a `group`, and also for a run and its copies. A null is a group of one."""
    lone = runs["group"].is_null().to_numpy()
    found = runs["group"].rank("dense").fill_null(0).to_numpy().astype(int)
    found[lone] = found.max() + 1 + np.arange(lone.sum())
    if (runs["copy"] == runs["index"]).all():
        return found
    from scipy.sparse import coo_array, csgraph  # It is slow to import, and copies are rare.

    originals = found.max() + 1 + (2 * runs["copy"] + runs["side"]).to_numpy().astype(int)
    links = coo_array((np.ones(len(found)), (found, originals)), (originals.max() + 1,) * 2)
    return csgraph.connected_components(links, directed=False)[1][found]


def _compared(real: Dataset, sim: Dataset, is_paired: bool) -> list[pl.DataFrame]:
    """Each side's runs that have something to be compared with, with their `cluster` and `stratum`."""
    sides = [
        _keys(one).with_columns(name=scene_names(one.frames), side=pl.lit(at, pl.UInt8))
        for at, one in enumerate((real, sim))
    ]
    stated = real.scenes_stated and sim.scenes_stated
    shared = _PAIR if is_paired else ["scene"] if stated else []
    if shared and len(sides[0].join(sides[1], shared, "semi").head(1)):
        # A real run without a pair stays in its scene, where it raises a doubt.
        sides[1] = sides[1].join(sides[0], shared, "semi", maintain_order="left")
        sides[0] = sides[0].join(sides[1], "scene", "semi", maintain_order="left")
    elif not is_paired:
        sides = [one.with_columns(scene=pl.lit(0, pl.UInt64), name=pl.lit(ALL)) for one in sides]
    # Where each stated scene is one scenario, the claim is about these scenarios and not about others.
    repeated = (pl.n_unique("pair") == 1) & (pl.len() > pl.n_unique("model"))
    fixed = real.scenes_stated and sides[0].group_by("scene").agg(repeated)["pair"].all()
    group = pl.col("pair") if is_paired else pl.col("pair") ^ pl.col("side")
    both = pl.concat(
        one.with_columns(
            group=pl.when(pl.lit((is_paired or has_scenarios(dataset)) and not fixed)).then(group)
        )
        for one, dataset in zip(sides, (real, sim), strict=True)
    )
    both = both.with_columns(cluster=_clusters(both), stratum=pl.col("scene").rank("dense"))
    return [both.head(len(sides[0])), both.tail(len(sides[1]))]


def _scene(name: str, sides: list[pl.DataFrame], *, fixed_mix: bool = False) -> SceneFrames:
    def sampling(runs: pl.DataFrame) -> Sampling:
        clusters, strata = (runs[column].to_numpy().astype(int) for column in ("cluster", "stratum"))
        return Sampling(clusters, strata if fixed_mix else None, clusters=clusters)

    real, sim = (runs["index"].to_numpy().astype(int) for runs in sides)
    return SceneFrames(name, real, sim, (sampling(sides[0]), sampling(sides[1])))


def laid_out(real: Dataset, sim: Dataset, pairing: Pairing) -> Layout:
    """Paired scenarios share a cluster, since their numbers of repeats may differ."""
    sides = _compared(real, sim, pairing.pairs is not None)
    scenes, shared = [_scene(ALL, sides, fixed_mix=real.scenes_stated)], set[int]()
    if (sides[0]["name"] != ALL).any():
        theirs = sides[1].partition_by("scene", as_dict=True)
        for scene, own in (
            sides[0].sort("name", maintain_order=True).partition_by("scene", as_dict=True).items()
        ):
            scenes.append(_scene(own["name"][0], [own, theirs[scene]]))
        shared = set(sides[0]["scene"].unique())

    def others(dataset: Dataset) -> list[str]:
        names = (
            dataset.frames["scene"].unique().sort() if dataset.scenes_stated else pl.Series(dtype=pl.String)
        )
        return [name for name, scene in zip(names, key(names), strict=True) if name and scene not in shared]

    return Layout(scenes, others(real), others(sim))
