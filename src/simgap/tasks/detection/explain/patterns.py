"""How confidence varies with distance, place and occlusion in each domain. This needs no labels.

As in Fokkinga et al., distance is read from a box's bottom edge, as a share of the image's height.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import msgspec
import numpy as np

from simgap.core.advice import EXACT
from simgap.core.comparison import Comparison, Number, Row
from simgap.core.scenes import SceneFrames
from simgap.stats import regression, variance
from simgap.stats.classical import kolmogorov_smirnov
from simgap.stats.gap import Measure, Sampling, difference
from simgap.stats.groups import quantiles
from simgap.tasks.detection import kernels
from simgap.tasks.detection.explain.label_pair import LabelPair
from simgap.tasks.detection.matching import Matches
from simgap.tasks.detection.metrics import ranges
from simgap.tasks.detection.overlaps import corners, frame_starts

MIN_DETECTIONS = 50
_MIN_IN_BIN = 20
_COLUMNS, _ROWS = 8, 5
OCCLUSION_EDGES = (-1, 0.05, 0.25, 0.5, 0.75, 1.01)
_SOLID_FROM = 0.5


class Fit(msgspec.Struct, frozen=True):
    detections: int
    # The constant, linear and square terms.
    coefficients: list[float]
    r_squared: Number


class Contrast(msgspec.Struct, frozen=True):
    """Simulated minus real where they differ most, with an interval that holds for all places looked at."""

    at: float
    gap: Number
    low: Number
    high: Number
    differs: bool


class Pattern(Row, frozen=True):
    real: Fit
    sim: Fit
    # With simulated detections weighted to the real density of positions.
    sim_weighted: Fit
    # These two allow for one vehicle being seen over many frames.
    confidence: Contrast
    position: Contrast
    # The paper's tests, which do not.
    ancova_f: Number
    ancova_p: Number
    ancova_differences: list[float]
    ancova_term_p: list[Number]
    ks: float
    ks_p: float


class Curves(Row, frozen=True):
    """One domain's. A point is a position, the mean confidence there, and its 95% interval."""

    domain: str
    by_distance: list[tuple[float, float, Number, Number]]
    # Occlusion is the share of a box that a nearer, confident detection covers.
    by_occlusion: list[tuple[float, float, Number, Number]]
    # The bottom edge's position at each percentile.
    percentiles: list[float]
    # Mean confidence by row and column of the image.
    regions: list[list[Number]]


@dataclass(frozen=True)
class _Seen:
    """One side's detections in one scene."""

    sampling: Sampling
    frame: np.ndarray
    down: np.ndarray
    across: np.ndarray
    covered: np.ndarray
    score: np.ndarray

    @cached_property
    def ordered(self) -> np.ndarray:
        return np.sort(self.down)

    @cached_property
    def counts(self) -> np.ndarray:
        return self.by_frame(None)

    def by_frame(self, values: np.ndarray | None) -> np.ndarray:
        return np.bincount(self.frame, values, len(self.sampling.sequences)).astype(float, copy=False)


def _detections(matches: Matches, sizes: np.ndarray) -> Callable[[np.ndarray, Sampling], _Seen]:
    """Gives those of any frames."""
    boxes = matches.scored_boxes()
    width, height = sizes[boxes["index"].to_numpy()].T
    edges, score, starts = corners(boxes), boxes["score"].to_numpy(), frame_starts(boxes, len(sizes))
    covered = kernels.covered(edges, starts, score >= _SOLID_FROM)
    columns = edges[:, 3] / height, (edges[:, 0] + edges[:, 2]) / 2 / width, covered, score

    def seen(frames: np.ndarray, sampling: Sampling) -> _Seen:
        frame, rows = (
            np.arange(len(frames)).repeat(starts[frames + 1] - starts[frames]),
            ranges(starts, frames),
        )
        return _Seen(sampling, frame, *(column[rows] for column in columns))

    return seen


def _fit(fit: regression.Quadratic) -> Fit:
    return Fit(len(fit.residuals), fit.coefficients.tolist(), fit.r_squared)


def _widest(
    scene: SceneFrames, places: np.ndarray, measures: list[list[Measure]], span: float | None
) -> Contrast:
    """The largest difference that is beyond chance, or else the largest of all."""
    pairs, level, found = list(zip(*measures, strict=True)), 1 - 0.05 / len(places), None
    sizes = [abs(sim.value - real.value) for real, sim in pairs]
    for at in sorted(range(len(pairs)), key=lambda at: -sizes[at]):
        real, sim = pairs[at]
        paired = isinstance(scene.sampling, Sampling)
        influence = (
            sim.influence - real.influence if paired else np.concatenate([real.influence, sim.influence])
        )
        # What chance would give even on independent frames needs no interval.
        if found and sizes[at] < 2 * np.sqrt(influence @ influence):
            continue
        gap = difference(
            real, sim, scene.sampling, margin=1, level=level, span=span, scenes_vary=scene.scenes_vary
        )
        clear = gap.low > 1e-9 or gap.high < -1e-9
        if clear or not found:
            found = Contrast(float(places[at]), gap.estimate, max(gap.low, -1), min(gap.high, 1), clear)
        if clear:
            break
    assert found
    return found


def _fitted_at(seen: _Seen, fit: regression.Quadratic, places: np.ndarray) -> list[Measure]:
    moments = np.array([seen.by_frame(fit.residuals * seen.down**power) for power in range(3)])
    points = regression.powers(places)
    values, influences = (points @ fit.coefficients).tolist(), points @ fit.inverse @ moments
    return [Measure(value, own, seen.counts) for value, own in zip(values, influences, strict=True)]


def _pattern(key: tuple[str, str, str], scene: SceneFrames, real: _Seen, sim: _Seen) -> Pattern:
    sides, count = (real, sim), min(len(sim.down) // 25, 20)
    edges = quantiles(real.ordered, np.arange(1, count) / count)
    bins = [edges.searchsorted(seen.down) for seen in sides]
    wanted, held = (np.bincount(own, minlength=count) / len(own) for own in bins)
    weights = (wanted / np.maximum(held, 1e-12))[bins[1]] + 1e-9
    fits = [regression.quadratic(seen.down, seen.score) for seen in sides]
    weighted = regression.quadratic(sim.down, sim.score, weights)
    # Two quadratics are equal if they are at three places. These lie where both sides have detections.
    low, high = zip(*(quantiles(seen.ordered, (0.1, 0.9)) for seen in sides), strict=True)
    places = np.array([max(low), (max(low) + min(high)) / 2, min(high)])
    confidence = Contrast(float(places[1]), None, None, None, False)
    if places[0] <= places[-1]:
        fitted = [_fitted_at(seen, fit, places) for seen, fit in zip(sides, fits, strict=True)]
        confidence = _widest(scene, places, fitted, EXACT)
    marks = quantiles(real.ordered, (0.1, 0.3, 0.5, 0.7, 0.9))
    shares = [
        [Measure.ratio(seen.by_frame(seen.down <= mark), seen.counts) for mark in marks] for seen in sides
    ]
    test, (ks, ks_p) = regression.ancova(*fits), kolmogorov_smirnov(real.ordered, sim.ordered)
    return Pattern(
        *key,
        real=_fit(fits[0]),
        sim=_fit(fits[1]),
        sim_weighted=_fit(weighted),
        confidence=confidence,
        position=_widest(scene, marks, shares, None),
        ancova_f=test.f,
        ancova_p=test.p,
        ancova_differences=test.differences.tolist(),
        ancova_term_p=test.term_p.tolist(),
        ks=ks,
        ks_p=ks_p,
    )


def _curve(
    seen: _Seen, along: np.ndarray, edges: np.ndarray
) -> Iterator[tuple[float, float, Number, Number]]:
    for low, high in pairwise(edges):
        inside = (along > low) & (along <= high)
        if inside.sum() >= _MIN_IN_BIN:
            mean = Measure.ratio(seen.by_frame(seen.score * inside), seen.by_frame(inside))
            kept, half = mean.exposure > 0, np.nan
            if kept.sum() >= variance.MIN_FRAMES:
                half = (
                    seen.sampling.take(kept)
                    .variance(mean.influence[kept], mean.exposure[kept])
                    .half_width(0.95)
                )
            yield (
                float(along[inside].mean()),
                mean.value,
                max(mean.value - half, 0),
                min(mean.value + half, 1),
            )


def _curves(key: tuple[str, str, str], domain: str, seen: _Seen) -> Curves:
    percentiles = quantiles(seen.ordered, np.linspace(0, 1, 101))
    count = int(np.clip(len(seen.down) // 100, 2, 12))
    edges = np.r_[-np.inf, percentiles[np.linspace(0, 100, count + 1).astype(int)[1:]]]
    row, column = (
        np.clip(place * cells, 0, cells - 1).astype(int)
        for place, cells in ((seen.down, _ROWS), (seen.across, _COLUMNS))
    )
    held, summed = (np.bincount(row * _COLUMNS + column, own, _ROWS * _COLUMNS) for own in (None, seen.score))
    regions = np.where(held >= 10, summed / np.maximum(held, 1), np.nan).reshape(_ROWS, _COLUMNS)
    by_occlusion = list(_curve(seen, seen.covered, np.array(OCCLUSION_EDGES)))
    return Curves(
        *key,
        domain,
        list(_curve(seen, seen.down, edges)),
        by_occlusion,
        percentiles.round(4).tolist(),
        regions.round(3).tolist(),
    )


def _in_one_mix(scene: SceneFrames) -> SceneFrames:
    """Simulated frames are dropped evenly, until each scene has the share that it has of the real ones."""
    real, sim = scene.sampling_of(0), scene.sampling_of(1)
    if real is sim or real.scenes is None or sim.scenes is None:
        return scene
    wanted, parts = np.unique(real.scenes, return_counts=True)[1], variance.groups(sim.scenes)
    counts = np.ceil(wanted * np.min([len(part) for part in parts] / wanted) - 1e-9).astype(int)
    kept = np.sort(
        np.concatenate(
            [part[np.arange(count) * len(part) // count] for part, count in zip(parts, counts, strict=True)]
        )
    )
    return replace(scene, sim=scene.sim[kept], sampling=(real, sim.take(kept)))


def patterns(comparison: Comparison, sides: LabelPair) -> tuple[list[Pattern], list[Curves]]:
    """Scenes with too few detections on a side get no row."""
    seen = [_detections(*side) for side in zip((comparison.real, comparison.sim), sides.sizes, strict=True)]
    found, curves = [], []
    for scene in map(_in_one_mix, sides.scenes):
        key = comparison.simulator, comparison.model, scene.name
        real, sim = (seen[at](rows, scene.sampling_of(at)) for at, rows in enumerate((scene.real, scene.sim)))
        if min(len(real.down), len(sim.down)) >= MIN_DETECTIONS:
            found.append(_pattern(key, scene, real, sim))
            if scene.name == "all":
                curves += [_curves(key, "real", real), _curves(key, comparison.simulator, sim)]
    return found, curves
