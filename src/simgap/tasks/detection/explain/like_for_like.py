"""Simulated objects and frames weighted to the real mix, for the like-for-like gap and for `content`."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import islice

import numpy as np
from msgspec import structs

from simgap.bars import progress
from simgap.core.comparison import Comparison, Scene
from simgap.core.dataset import CORNERS
from simgap.core.like_for_like import MAX_UNCOVERED, LikeForLike
from simgap.core.metric import Metric
from simgap.stats.features import Trait
from simgap.stats.gap import Gap, Measure
from simgap.tasks.detection.explain import words
from simgap.tasks.detection.explain.content import COLUMN, FRAME_CROWDING, Condition
from simgap.tasks.detection.explain.label_pair import LabelPair
from simgap.tasks.detection.explain.shifts import shifts
from simgap.tasks.detection.explain.traits import find_traits, recounted
from simgap.tasks.detection.explain.weighting import MIN_ROWS, Adjusted, Fit, Problem, Rows, adjusted, fits
from simgap.tasks.detection.kernels import HIT
from simgap.tasks.detection.label_rules import ON_OBJECT
from simgap.tasks.detection.matching import COUNTS, Matches
from simgap.tasks.detection.metrics import Selection
from simgap.tasks.detection.overlaps import nearest

# The optional traits are dropped if the weights then leave less than this share of the simulated rows.
# Frames carry only the false positives on the background, for which uneven weights are worth less.
_MIN_EFFICIENCY, _MIN_EFFICIENCY_OF_FRAMES = 0.25, 0.6
# A fit takes about 70 bytes a label. With more labels, each is let go as soon as its scene is weighted.
_MAX_LABELS_KEPT = 1_500_000


@dataclass(frozen=True)
class Mix:
    """One scene in the real mix."""

    scene: Scene[Selection]
    # The real score without what is uncovered, and the weighted simulated one. Both allow for the fit.
    measures: tuple[Measure, Measure]
    # Why nothing could be weighted. The measures are then the plain ones.
    obstacle: str | None = None
    # Of the simulated objects and frames of `scene.alike`.
    weights: tuple[np.ndarray, np.ndarray] | None = None
    uncovered: float = 0
    lacking: list[Condition] = field(default_factory=list)
    matched: list[str] = field(default_factory=list)
    unmatched: dict[str, str] = field(default_factory=dict)
    # Few scenes need their shifts, which are slow to find.
    find_shifts: Callable[[], list[Condition]] = list

    @cached_property
    def shifts(self) -> list[Condition]:
        """For the traits that do most to the gap: what the simulation is short of."""
        return self.find_shifts()

    @property
    def untested(self) -> str | None:
        if self.uncovered > MAX_UNCOVERED:
            reason = f"The simulation has nothing like {self.uncovered:.0%} of the real data"
            worst = max(self.lacking, key=lambda one: one.real_share, default=None)
            reason += f", above all {words.objects(worst, 'objects')}." if worst else "."
            if self.scene.paired and worst and worst.trait == "crowding":
                reason += " As the frames are paired, one side may label objects that the other skips."
            return reason
        return self.obstacle and f"The mixes cannot be matched, as {self.obstacle}."

    @cached_property
    def gap(self) -> Gap:
        scene = self.scene
        return (
            scene.gap
            if self.obstacle
            else scene.between(*self.measures, span=scene.span, bounds=scene.metric.bounds)
        )

    @cached_property
    def like_for_like(self) -> LikeForLike:
        return LikeForLike(self.gap, self.measures, self.uncovered, self.untested, self._caveat())

    def _caveat(self) -> str | None:
        """No test can tell every consequence of the model from a cause, but the user can."""
        plain = self.scene.gap.estimate
        if not abs(self.gap.estimate) <= self.scene.margin < abs(plain):
            return None
        if not (names := " and ".join(one.trait for one in self.shifts if one.trait.startswith(COLUMN))):
            return None
        return (
            f"Matching your {names} helps to close the plain gap of {plain:+.3f}. "
            "Remove a column that is a consequence of the model, since it would hide a real gap."
        )


class _Side:
    """What weighting needs of one side's matches."""

    def __init__(self, matches: Matches) -> None:
        self.matches = matches
        self.found = matches.labels["prediction"].is_not_null().to_numpy()
        # Each label's position among the objects of the scene at hand. The last is for no label.
        self._position = np.full(len(matches.labels) + 1, -1, np.int32)

    @cached_property
    def _owner(self) -> np.ndarray:
        """Each prediction's label or -1. A second or a badly placed box on an object belongs to it."""
        boxes, labels = self.matches.predictions.select("index", "label", *CORNERS), self.matches.labels
        counted = labels.lazy().with_row_index("at").filter(COUNTS).select("at", "index", *CORNERS).collect()
        hit, scored = self.matches.outcomes[0] == HIT, self.matches.predictions["class_id"].to_numpy() >= 0
        owner, others = (
            np.where(hit, boxes["label"].fill_null(-1).to_numpy(), -1),
            np.flatnonzero(scored & ~hit),
        )
        found, overlap = nearest(counted, boxes[others], len(self.matches.dataset.frames))
        owner[others[overlap >= ON_OBJECT]] = counted["at"].to_numpy()[found[overlap >= ON_OBJECT]]
        return owner

    def measure(
        self, metric: Metric, part: Selection, objects: np.ndarray, frames: np.ndarray
    ) -> tuple[Measure, np.ndarray]:
        """With these weights. Also the influence of each object, and then of each frame's background."""
        count = len(objects)
        self._position[part.object_row] = np.arange(count)
        owner = self._position[self._owner[part.row]]
        self._position[part.object_row] = -1
        unit = np.where(owner < 0, count + part.frame, owner).astype(np.int32)
        factors = _ratio(
            np.concatenate([objects, frames]), np.concatenate([part.object_weight, part.frame_weight])
        )
        if _averages_frames(metric):
            # A frame weighs what its objects do on average, and so do the false positives on its background.
            mean = _ratio(np.bincount(part.object_frame, objects, len(part)), part.objects)
            factors[count:] = np.where(part.objects > 0, mean, factors[count:])
            weighted = replace(
                part,
                weight=part.weight * factors[unit],
                object_weight=objects,
                frame_weight=part.frame_weight * factors[count:],
            )
            return _mean_of_frames(metric, weighted, self.found[part.object_row])
        # A metric gives the influence of each frame, so each object poses as a frame of its own.
        weights = part.weight * factors[unit], objects, np.concatenate([np.zeros(count), frames])
        measure = part.with_objects_as_frames(unit, *weights).measure(metric)
        influence, exposure = (
            np.bincount(part.object_frame, one[:count], len(part)) + one[count:]
            for one in (measure.influence, measure.exposure)
        )
        return replace(measure, influence=influence, exposure=exposure), measure.influence


def _independent(part: Selection) -> float:
    """How many independent objects there are. The boxes of one track count once."""
    return part.effective_objects(part.object_weight)


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return np.divide(above, below, out=np.zeros(len(above)), where=below > 0)


def _averages_frames(metric: Metric) -> bool:
    """Whether it is a mean of the frames' own scores, which no sum over objects gives."""
    return metric.per_frame is not None and metric.bounded


def _mean_of_frames(metric: Metric, part: Selection, found: np.ndarray) -> tuple[Measure, np.ndarray]:
    """`part` is weighted, and each object's influence is what its being `found` explains of its frame's."""
    measure, weight = part.measure(metric), part.object_weight
    own = weight * (found - np.average(found, weights=weight))
    own *= _ratio(part.frame_weight, part.objects)[part.object_frame]
    summed = np.bincount(part.object_frame, own, len(part))
    worth = summed @ measure.influence / (summed @ summed or 1)
    return measure, np.r_[worth * own, measure.influence - worth * summed]


def _absent_classes(scene: Scene[Selection], names: list[str]) -> list[Condition]:
    shares = _ratio(scene.real.objects_by_class, np.full(len(names), scene.real.objects.sum()))
    absent = np.flatnonzero((shares > 0) & (scene.sim.objects_by_class == 0))
    return [Condition("class", names[at], None, None, shares[at], 0) for at in absent]


@dataclass
class _Weighted:
    """One scene on its way to the real mix."""

    scene: Scene[Selection]
    parts: tuple[Selection, Selection]
    # The positions of each fit's real and simulated objects.
    groups: list[list[np.ndarray]] = field(init=False)
    fits: list[Fit] = field(init=False)
    by_frame: Fit = field(init=False)

    def _rows(self, side: int, rows: np.ndarray, weights: np.ndarray, frames: np.ndarray | slice) -> Rows:
        scenes = self.scene.frames.sampling_of(side).scenes
        return Rows(rows, weights, np.zeros(len(rows), int) if scenes is None else scenes[frames])

    def of_objects(self) -> Iterator[Problem]:
        """A mean over classes needs each class in its own real mix."""
        if self.scene.metric.over_classes:
            classes = np.flatnonzero(self.parts[0].objects_by_class)
            self.groups = [
                [np.flatnonzero(part.object_class_id == at) for part in self.parts] for at in classes
            ]
            counts = np.minimum(*(part.independent_objects[classes] for part in self.parts)).tolist()
        else:
            self.groups = [[np.arange(len(part.object_row)) for part in self.parts]]
            counts = [min(map(_independent, self.parts))]
        for positions, count in zip(self.groups, counts, strict=True):
            real, sim = (
                self._rows(side, part.object_row[own], part.object_weight[own], part.object_frame[own])
                for side, (part, own) in enumerate(zip(self.parts, positions, strict=True))
            )
            yield Problem(real, sim, count)

    def of_frames(self, starts: Sequence[int]) -> Problem:
        """False positives on the background come by the frame. Each side's are numbered from its start."""
        real, sim = (
            self._rows(side, starts[side] + np.arange(len(part)), part.frame_weight, slice(None))
            for side, part in enumerate(self.parts)
        )
        return Problem(real, sim, min(max(_independent(self.parts[1]), MIN_ROWS), *map(len, self.parts)))

    @cached_property
    def objects(self) -> list[np.ndarray]:
        """Each side's weights."""
        found = [np.zeros(len(part.object_row)) for part in self.parts]
        for (real, sim), fit in zip(self.groups, self.fits, strict=True):
            found[0][real], found[1][sim] = fit.weights
        return found

    @cached_property
    def largest(self) -> Fit:
        return max(self.fits, key=lambda one: (not one.obstacle, len(one.problem.real.rows)))

    def plain(self, classes: list[str]) -> Mix:
        """With what is uncovered, but not yet weighted."""
        scene, real = self.scene, self.scene.real
        lacking = _absent_classes(scene, classes) if scene.metric.over_classes else []
        # What several classes lack is named once.
        same = defaultdict[Condition, list[Condition]](list)
        for fit in self.fits:
            share = len(fit.problem.real.rows) / len(real.object_row)
            for _, one, _ in fit.lacking:
                kind = structs.replace(one, real_share=0, sim_share=0)
                same[kind].append(structs.replace(one, real_share=one.real_share * share))
        lacking += [
            structs.replace(own[0], real_share=sum(one.real_share for one in own)) for own in same.values()
        ]
        named = {one.trait for one in lacking}
        lacking += [one for _, one, _ in self.by_frame.lacking if one.trait not in named]
        frames = self.by_frame.weights[0].sum() / self.parts[0].frame_weight.sum()
        covered = float(min(self.objects[0].sum() / real.objects.sum(), frames))
        return Mix(
            scene, scene.measures, self.largest.obstacle, None, max(round(1 - covered, 9), 0.0), lacking
        )

    def measure(self, at: int, side: _Side) -> tuple[Measure, np.ndarray]:
        """As `_Side.measure`, but with no influences for a real side of which nothing is set aside."""
        metric, part, frames = self.scene.metric, self.parts[at], self.by_frame.weights[at]
        if self.largest.obstacle or (at == 0 and not any(fit.lacking for fit in (*self.fits, self.by_frame))):
            return self.scene.measures[at], np.zeros(len(part.object_row) + len(part))
        return side.measure(metric, part, self.objects[at], frames)

    def allowing_for(
        self, real: Measure, sim: Measure, background: np.ndarray, objects: list[Adjusted], frames: Adjusted
    ) -> tuple[Measure, Measure]:
        """The simulated score now moves with the real sample's mix, and not with its own."""
        if _averages_frames(self.scene.metric):
            frames = Adjusted(np.zeros(len(real.influence)), background, 0, Counter())
        moved, residual, remainder = frames.real, frames.sim, frames.remainder
        for (first, second), one in zip(self.groups, objects, strict=True):
            moved = moved + np.bincount(self.parts[0].object_frame[first], one.real, len(moved))
            residual = residual + np.bincount(self.parts[1].object_frame[second], one.sim, len(residual))
            remainder += one.remainder
        # The interval also reaches around the value that exactly equal mixes would give.
        return (
            replace(real, influence=real.influence - moved),
            replace(sim, influence=residual, rounding=sim.rounding + remainder),
        )

    def shifts(self, adjustments: list[Adjusted], found: np.ndarray) -> list[Condition]:
        worth, fit, (real, sim) = Counter[str](), self.largest, self.scene.measures
        for one in adjustments:
            worth.update(one.worth)
        return shifts(fit.traits, fit.lacking, worth, found[fit.problem.real.rows], sim.value - real.value)


class RealMix:
    """Weights any scene of one comparison, also a filtered one or one of a single class."""

    def __init__(
        self, comparison: Comparison[Matches], sides: LabelPair, *, relabelled: bool = False
    ) -> None:
        self.sides, self._traits = sides, find_traits(comparison, sides)
        if relabelled:
            self._traits = recounted(self._traits, comparison)
        self._matches = _Side(comparison.real), _Side(comparison.sim)
        # A mix holds its scene, so no other scene can come to have that id.
        self._mixes: dict[int, Mix] = {}
        self._is_large = len(comparison.real.labels) + len(comparison.sim.labels) > _MAX_LABELS_KEPT

    @classmethod
    def of(cls, comparison: Comparison[Matches], sides: LabelPair | None = None) -> "RealMix":
        """`sides` are of the same frames, and save finding what depends on the labels alone again."""
        if cls not in comparison.memo:
            comparison.memo[cls] = cls(
                comparison, sides.under(comparison) if sides else LabelPair.of(comparison)
            )
        found: RealMix = comparison.memo[cls]
        return found

    def mix(self, scene: Scene[Selection]) -> Mix:
        return self.mixes([scene])[0]

    def mixes(self, scenes: Sequence[Scene[Selection]]) -> list[Mix]:
        """Many scenes at once take little longer than one with all of their frames."""
        if self._is_large and len(scenes) > 1:
            return [self.mix(scene) for scene in progress(scenes, "Weighting each scene")]
        fitted = []
        for scene in (one for one in scenes if id(one) not in self._mixes):
            parts = scene.alike(scene.metric)
            if parts[0].objects.any() and parts[1].objects.any():
                fitted.append(_Weighted(scene, parts))
            else:
                lacking = _absent_classes(scene, list(self.sides.classes))
                obstacle = "a side has no objects"
                self._mixes[id(scene)] = Mix(
                    scene, scene.measures, obstacle, None, float(bool(lacking)), lacking
                )
        if fitted:
            self._fit(fitted)
            for mix in self._weighted(fitted):
                self._mixes[id(mix.scene)] = (
                    replace(mix, find_shifts=mix.shifts.copy) if self._is_large else mix
                )
        return [self._mixes[id(scene)] for scene in scenes]

    def _fit(self, scenes: list[_Weighted]) -> None:
        def joined(values: Callable[[_Weighted, int], np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
            real, sim = (np.concatenate([values(one, side) for one in scenes]) for side in (0, 1))
            return real, sim

        frames = joined(lambda one, side: (one.scene.frames.real, one.scene.frames.sim)[side])
        counts = joined(lambda one, side: np.diff(one.parts[side].object_starts) * 1.0)
        traits = [
            Trait(FRAME_CROWDING, counts, optional=True),
            *(one.take(frames) for one in self._traits.of_frames),
        ]
        starts = np.cumsum([(0, 0), *(tuple(map(len, one.parts)) for one in scenes[:-1])], 0)
        known, problems = (
            {} if self._is_large else self.sides.memo,
            list(map(_Weighted.of_frames, scenes, starts)),
        )
        of_frames = fits(traits, problems, _MIN_EFFICIENCY_OF_FRAMES, known)
        problems = [problem for one in scenes for problem in one.of_objects()]
        of_objects = fits(self._traits.of_labels, problems, _MIN_EFFICIENCY, known)
        for one in scenes:
            one.fits, one.by_frame = list(islice(of_objects, len(one.groups))), next(of_frames)

    def _weighted(self, scenes: list[_Weighted]) -> Iterator[Mix]:
        sims, influences = zip(*(one.measure(1, self._matches[1]) for one in scenes), strict=True)
        backgrounds = [own[len(one.objects[1]) :] for one, own in zip(scenes, influences, strict=True)]
        of_frames = adjusted([one.by_frame for one in scenes], backgrounds)
        of_objects = adjusted(
            [fit for one in scenes for fit in one.fits],
            [own[sim] for one, own in zip(scenes, influences, strict=True) for _, sim in one.groups],
        )
        for one, sim, background, frames in zip(scenes, sims, backgrounds, of_frames, strict=True):
            plain, objects = one.plain(list(self.sides.classes)), list(islice(of_objects, len(one.fits)))
            if plain.obstacle:
                yield plain
                continue
            real, matched = one.measure(0, self._matches[0])[0], one.largest.matched
            apart = [
                own.name for own in self._traits.of_labels if own.name not in matched and not own.min_rows
            ]
            yield replace(
                plain,
                measures=one.allowing_for(real, sim, background, objects, frames),
                weights=(one.objects[1], one.by_frame.weights[1]),
                matched=matched,
                unmatched=self._traits.unmatched | dict.fromkeys(apart, "the sides overlap too little in it"),
                find_shifts=partial(one.shifts, [*objects, frames], self._matches[0].found),
            )
