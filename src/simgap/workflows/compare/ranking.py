"""Does the simulation put models, or scenes, in the order that reality does?"""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Literal

import msgspec
import numpy as np

from simgap.core.comparison import Comparison, Number, Scene
from simgap.stats.gap import difference
from simgap.stats.prediction import mean_maximum_rank_violation, pearson_r

# Past this many swapped pairs, only the widest are examined.
_MAX_SWAPS = 50


class Ranking(msgspec.Struct, frozen=True):
    simulator: str
    of: Literal["models", "scenes"]
    # The scene on which models are ranked, or the model whose scenes are.
    within: str
    real_order: list[str]
    sim_order: list[str]
    kendall_tau: Number
    # Pairs that are beyond doubt in both domains, and opposite. The better one in reality comes first.
    reversed: list[tuple[str, str]]
    # `same` and `reversed` are beyond doubt; the other two could be chance.
    answer: Literal["same", "same so far", "differs so far", "reversed"]
    # For three models or more. The mean maximum rank violation is in the metric's units.
    pearson_r: Number = None
    mmrv: Number = None


def _lead(first: Scene, second: Scene, side: int, level: float) -> int:
    """1 if the first is clearly better in this domain, -1 if the second is, else 0."""
    sampling = second.frames.sampling_of(side), first.frames.sampling_of(side)
    # Models are scored on the same frames.
    same = first.name == second.name
    span = max(first.span, second.span) if first.span and second.span else None
    gap = difference(
        second.measures[side],
        first.measures[side],
        sampling[0] if same else sampling,
        margin=1,
        level=level,
        span=span,
    )
    return first.metric.sign * ((gap.low > 0) - (gap.high < 0))


def _rank(
    simulator: str, of: Literal["models", "scenes"], within: str, items: dict[str, Scene]
) -> Iterator[Ranking]:
    values = {
        name: (scene.metric.sign * scene.gap.real, scene.metric.sign * scene.gap.sim)
        for name, scene in items.items()
        if not math.isnan(scene.gap.estimate)
    }
    if len(values) < 2:
        return
    real = sorted(values, key=lambda name: (-values[name][0], -values[name][1]))
    sim = sorted(real, key=lambda name: -values[name][1])
    scores, pairs = np.array([values[name] for name in real]), np.triu_indices(len(real), 1)
    leads = scores[pairs[0]] - scores[pairs[1]]
    signs = np.sign(leads)
    untied = math.sqrt(np.count_nonzero(signs[:, 0]) * np.count_nonzero(signs[:, 1]))
    rows = np.flatnonzero(leads[:, 1] < 0)
    widest = rows[np.argsort(-np.abs(leads[rows]).min(axis=1), kind="stable")[:_MAX_SWAPS]]
    swapped = [(real[pairs[0][row]], real[pairs[1][row]]) for row in widest]
    level = 1 - 0.05 / len(leads)  # Any of the pairs could have been swapped by chance.
    opposite = [
        (a, b)
        for a, b in swapped
        if _lead(items[a], items[b], 0, level) == 1 and _lead(items[a], items[b], 1, level) == -1
    ]
    answer: Literal["same", "same so far", "differs so far", "reversed"] = (
        "reversed" if opposite else "differs so far"
    )
    if not swapped:
        clear = all(_lead(items[a], items[b], side, 0.95) == 1 for a, b in pairwise(real) for side in (0, 1))
        answer = "same" if clear else "same so far"
    tau = float(signs.prod(axis=1).sum() / untied) if untied else None
    measures = (pearson_r, mean_maximum_rank_violation) if of == "models" and len(real) > 2 else ()
    yield Ranking(
        simulator, of, within, real, sim, tau, opposite, answer, *(one(*scores.T) for one in measures)
    )


def rankings(comparisons: Sequence[Comparison]) -> Iterator[Ranking]:
    # A distance from reality is no score by which to rank.
    scored = [one for one in comparisons if one.scenes and not one.scenes[0].metric.real_is_floor]
    for simulator in dict.fromkeys(comparison.simulator for comparison in scored):
        own = [comparison for comparison in scored if comparison.simulator == simulator]
        for at, scene in enumerate(own[0].scenes):
            yield from _rank(simulator, "models", scene.name, {one.model: one.scenes[at] for one in own})
        for one in own:
            yield from _rank(simulator, "scenes", one.model, {scene.name: scene for scene in one.scenes[1:]})
