"""What every analysis starts from: one model, scored on the real frames and on one simulator's."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

import msgspec
import numpy as np

from simgap.core.further_data import FurtherData, further_data
from simgap.core.metric import Metric
from simgap.core.options import Side
from simgap.core.scenes import Layout, Pairing, SceneFrames
from simgap.core.scored import Part, Scored
from simgap.stats.gap import UNBOUNDED, Gap, Measure, Verdict, difference, failure_span, interval
from simgap.stats.groups import quantiles
from simgap.threads import cached, in_threads

REAL = "real"
# NaN while computing, and None once saved.
Number = float | None
SomePart = TypeVar("SomePart", bound=Part)
SomeScored = TypeVar("SomeScored", bound=Scored)
Found = TypeVar("Found")


class Row(msgspec.Struct, frozen=True):
    """A finding about one scene of one comparison."""

    simulator: str
    model: str
    scene: str


def value_span(*sides: np.ndarray) -> float:
    """How far a failure moves a frame's value. Where all are equal, it could still cost a whole 1."""
    return failure_span(*sides) or 1


def percentiles(values: np.ndarray) -> list[float]:
    """What a box plot shows."""
    known = np.sort(values[~np.isnan(values)])
    return quantiles(known, [0.05, 0.25, 0.5, 0.75, 0.95]).tolist() if len(known) else []


def at_most(low: float, high: float, limit: float) -> Verdict:
    """Whether an interval shows that a value stays within an upper limit."""
    return "equivalent" if high <= limit else "different" if low > limit else "inconclusive"


def sided(gap: Gap, margin: float, side: Side, metric: Metric) -> Gap:
    """With the verdict of that side. `optimistic` limits only how far the simulation flatters the model."""
    if side == "both":
        return replace(gap, verdict=at_most(gap.low, gap.high, margin)) if metric.real_is_floor else gap
    metric.require_direction("--side optimistic")
    low, high = (gap.low, gap.high) if metric.higher_is_better else (-gap.high, -gap.low)
    return replace(gap, verdict=at_most(low, high, margin))


@dataclass(frozen=True)
class Scene(Generic[SomePart]):
    key: tuple[str, str, str]
    frames: SceneFrames
    real: SomePart
    sim: SomePart
    metric: Metric
    margin: float
    side: Side = "both"
    # The worst real score that is acceptable. For an error, that is the largest.
    min_score: float | None = None

    @property
    def name(self) -> str:
        return self.frames.name

    @property
    def paired(self) -> bool:
        return self.frames.paired

    @property
    def sides(self) -> tuple[tuple[str, SomePart], tuple[str, SomePart]]:
        """Each domain's name and frames."""
        return (REAL, self.real), (self.key[0], self.sim)

    @cached
    def _sim_in_real_mix(self) -> SomePart:
        """Each scene weighted to its share of the real objects, or of what else the metric counts."""
        real, sim = self.frames.sampling_of(0).scenes, self.frames.sampling_of(1).scenes
        if self.paired or real is None or sim is None or np.ptp(real) == 0:
            return self.sim
        wanted = np.bincount(real, self.real.exposure(self.metric))
        held = np.bincount(sim, self.sim.exposure(self.metric))
        by_frames = np.bincount(real) / np.maximum(np.bincount(sim), 1)
        weights = np.divide(wanted, held, out=by_frames, where=(wanted > 0) & (held > 0))
        return self.sim if (weights[sim] == 1).all() else self.sim.weighted(weights[sim])

    def alike(self, metric: Metric) -> tuple[SomePart, SomePart]:
        """Both sides in the same mix of scenes and, for a mean over classes, with the same classes."""
        if metric not in self._alike:
            self._alike[metric] = self.real.alike(self._sim_in_real_mix, metric)
        return self._alike[metric]

    @cached
    def _alike(self) -> dict[Metric, tuple[SomePart, SomePart]]:
        return {}

    @cached
    def measures(self) -> tuple[Measure, Measure]:
        real, sim = self.alike(self.metric)
        return real.measure(self.metric), sim.measure(self.metric)

    @property
    def values(self) -> tuple[float, float]:
        """Those of `measures`, without the cost of the influence."""
        real, sim = self.alike(self.metric)
        return real.value(self.metric), sim.value(self.metric)

    def between(
        self,
        real: Measure,
        sim: Measure,
        *,
        span: float | None = None,
        level: float = 0.95,
        bounds: tuple[float, float] = UNBOUNDED,
    ) -> Gap:
        sampling, vary = self.frames.sampling, self.frames.scenes_vary
        return difference(
            real,
            sim,
            sampling,
            margin=self.margin,
            level=level,
            span=span,
            scenes_vary=vary,
            bounds=bounds,
        )

    @cached
    def gap(self) -> Gap:
        gap = self.between(*self.measures, span=self.span, bounds=self.metric.bounds)
        return sided(gap, self.margin, self.side, self.metric)

    def further_data_for(self, gap: Gap) -> FurtherData | None:
        """For a gap on these frames, if it is inconclusive against the scene's margin and side."""
        lower, upper = -self.margin, self.margin
        if self.side == "optimistic":
            lower, upper = (-np.inf, upper) if self.metric.sign > 0 else (lower, np.inf)
        if self.metric.real_is_floor:
            lower = -np.inf
        return further_data(gap, lower, upper, self.frames, self.real.count)

    @cached
    def further_data(self) -> FurtherData | None:
        return self.further_data_for(self.gap)

    @cached
    def real_interval(self) -> tuple[float, float]:
        """Of the real score on its own."""
        sampling = self.frames.sampling_of(0)
        if self.frames.scenes_vary:
            sampling = replace(sampling, scenes=None)
        low, high = interval(self.measures[0], sampling, span=self.span, level=self.real.nominal_level)
        return float(max(low, self.metric.bounds[0])), float(min(high, self.metric.bounds[1]))

    @cached
    def span(self) -> float | None:
        """How far a failure moves a frame's value. None for a score from 0 to 1."""
        if self.metric.bounded:
            return None
        # The intervals for runs find their own, and a pooled metric has no values of single frames.
        if self.frames.sampling_of(0).clusters is not None or not self.metric.per_frame:
            return self.metric.failure
        values = self.real.frame_values(self.metric), self.sim.frame_values(self.metric)
        return max(failure_span(*values), self.metric.failure)


def for_scenes(work: Callable[[Scene], Iterable[Found]], scenes: Sequence[Scene]) -> list[Found]:
    """All that `work` finds in each scene, in order. Large scenes share two cores."""
    frames = sum(len(scene.real) + len(scene.sim) for scene in scenes)
    return [one for found in in_threads(lambda scene: list(work(scene)), scenes, frames) for one in found]


@dataclass(frozen=True)
class Comparison(Generic[SomeScored]):
    real: SomeScored
    sim: SomeScored
    pairing: Pairing
    layout: Layout

    @property
    def simulator(self) -> str:
        return self.sim.dataset.name

    @property
    def model(self) -> str:
        return self.real.model

    @property
    def frames(self) -> list[SceneFrames]:
        """Of each scene, with `all` first. Empty where a side has no labelled frames."""
        return [frames for frames in self.layout.scenes if len(frames.real) and len(frames.sim)]

    @cached
    def scenes(self) -> list[Scene]:
        return self._scenes(self.frames)

    def release(self) -> None:
        """Free the scenes, which hold a copy of the matches. They are made again if asked for."""
        vars(self).pop("scenes", None)
        self.real.release()
        self.sim.release()

    def scene(self, frames: SceneFrames) -> Scene:
        return self._scenes([frames])[0]

    def _scenes(self, scenes: Sequence[SceneFrames]) -> list[Scene]:
        def parts(side: int) -> list[Part]:
            scored = (self.real, self.sim)[side]
            return [scored.select_for_interval((one.real, one.sim)[side]) for one in scenes]

        real, sim = in_threads(parts, (0, 1), sum(len(one.real) + len(one.sim) for one in scenes))
        return list(map(self._scene, scenes, real, sim))

    def _scene(self, frames: SceneFrames, real: Part, sim: Part) -> Scene:
        if frames.weights is not None:
            real = real.weighted(frames.weights)
            sim = sim.weighted(frames.weights) if frames.paired else sim
        options = self.real.options
        return Scene(
            (self.simulator, self.model, frames.name),
            frames.with_copies(self.real.copies, self.sim.copies),
            real,
            sim,
            self.real.metric,
            options.margin or self.real.metric.margin,
            options.side,
            options.min_score,
        )

    @cached
    def memo(self) -> dict[object, Any]:
        """For what is costly to derive from it, and has several users."""
        return {}

    @property
    def stated_scenes(self) -> list[Scene]:
        """Drives that merely stand in for scenes are not among them."""
        return self.scenes[1:] if self.real.dataset.scenes_stated or self.sim.dataset.scenes_stated else []
