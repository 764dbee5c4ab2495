"""Each scenario's paths, and where the simulated ones part from the real ones."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from simgap.core.comparison import Comparison
from simgap.tasks.runs import paths
from simgap.tasks.runs.columns import FRECHET, has_paths
from simgap.tasks.runs.findings import Route
from simgap.tasks.runs.metrics import Statistic
from simgap.tasks.runs.scoring import Outcomes, scenario_ids

_MAX_ROUTES, _MAX_PATHS, _DRAWN_POINTS = 6, 8, 150


def _parting(sim: np.ndarray, reals: Sequence[np.ndarray], limit: float) -> tuple[float, float, float] | None:
    """Where the path is first further than `limit` from the real ones, or where they go on without it."""
    from scipy.spatial import KDTree

    from simgap.tasks.runs.frechet import lengths, resampled

    # Steps of a tenth of the limit, so that no point seems far merely by lying between two others.
    points = int(np.clip(10 * lengths(sim)[-1] / limit, 1000, 100_000))
    own, *others = (resampled(path, lengths(path), points) for path in (sim, *reals))
    apart = KDTree(np.concatenate(others)).query(own)[0] > limit
    distances, nearest = KDTree(own).query(others[0])
    if not (apart.any() or (distances > limit).any()):
        return None
    at = np.argmax(apart) if apart.any() else nearest[np.argmax(distances > limit)]
    return float(own[at, 0]), float(own[at, 1]), float(lengths(own)[at])


def _drawn(path: np.ndarray) -> list[list[float]]:
    kept = path[np.unique(np.linspace(0, len(path) - 1, _DRAWN_POINTS).astype(int))]
    return kept.T.round(4 - int(np.log10(np.ptp(path, axis=0).max() or 1))).tolist()


def routes(comparison: Comparison, margin: float | None) -> Iterator[Route]:
    """The scenarios whose simulation is furthest from reality. `margin` is that of the distance."""
    real, sim = datasets = comparison.real.dataset, comparison.sim.dataset
    if not all(map(has_paths, datasets)) or comparison.pairing.pairs is None:
        return
    parts: list[Outcomes] = [comparison.scenes[0].real, comparison.scenes[0].sim]
    first, second = (
        pl.DataFrame({"id": ids, "row": part.rows, "distance": part.values(Statistic(FRECHET))})
        .filter(part.present)
        .sort("distance", descending=True)
        .group_by("id")
        .agg("row", "distance", mean=pl.mean("distance"))
        for ids, part in zip(scenario_ids(*parts), parts, strict=True)
    )
    worst = first.join(second, "id").sort(pl.col("mean") - pl.col("mean_right")).head(_MAX_ROUTES)
    real_paths, sim_paths, partners = *map(paths.paths_of, datasets), sim.frames["partners"]
    for _, real_rows, _, floor, sim_rows, distances, mean in worst.iter_rows():
        limit = None if margin is None else floor + margin
        leaving = [row for row, own in zip(sim_rows, distances, strict=True) if limit and own > limit]
        partings = (
            _parting(sim_paths[row], [real_paths[at] for at in partners[row]], limit or 0)
            for row in leaving[:_MAX_PATHS]
        )
        scene, scenario = real.frames.select("scene", "scenario").row(real_rows[0])
        yield Route(
            comparison.simulator,
            comparison.model,
            f"{scenario} in {scene}" if real.scenes_stated and scene != scenario else scenario,
            floor,
            mean,
            len(sim_rows),
            limit,
            len(leaving),
            [parting for parting in partings if parting],
            [_drawn(real_paths[row]) for row in real_rows[:_MAX_PATHS]],
            [_drawn(sim_paths[row]) for row in sim_rows[:_MAX_PATHS]],
        )
