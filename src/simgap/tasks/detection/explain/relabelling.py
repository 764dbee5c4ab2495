"""Both domains scored again under one labelling rule."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from simgap.core.comparison import Comparison
from simgap.core.dataset import CORNERS
from simgap.tasks.detection.explain.label_pair import SHARES, LabelPair, both_ways
from simgap.tasks.detection.explain.paired_objects import PairedObjects
from simgap.tasks.detection.explain.rules import Limit
from simgap.tasks.detection.kernels import COUNTED, FALSE, REGION, SPARE
from simgap.tasks.detection.label_rules import IN_PIXELS, TRAITS, Skip, redrawn
from simgap.tasks.detection.matching import COUNTS, Matches
from simgap.tasks.detection.overlaps import corners, nearest

_IS_FALSE = (pl.col("class_id") >= 0) & (pl.col("outcome") == FALSE)
_SOME_ORPHANS = 0.2
# Paired boxes that overlap this much, as a rule, are of the same outline in the same place.
_SAME_OUTLINE = 0.7


@dataclass(frozen=True)
class Relabelled:
    comparison: Comparison
    # The limits that were applied, by scene.
    rules: dict[str, list[Limit]]
    # Those limits as `--label-rule` can apply them to every scene, each with the limit that it stands for.
    skips: list[tuple[Skip, Limit]]
    # Whether one side's ignore regions were dropped because the other has none.
    dropped_regions: bool
    # By side. Predictions on deleted labels weigh what makes them as common as on the other side.
    orphan_weights: list[np.ndarray]


def _nearest_rank(values: np.ndarray, share: float) -> float:
    return float(np.sort(values)[int(share * (len(values) - 1) + 0.5)]) if len(values) else 0


class _Side:
    """One side's scoring, and what the rule changes in it for each label or prediction."""

    def __init__(self, matches: Matches, sides: LabelPair, side: int) -> None:
        self.matches, self._sides, self._side = matches, sides, side
        labels, boxes = matches.labels, matches.predictions
        self.regions = np.flatnonzero(
            labels.select((pl.col("role") == REGION) & (pl.col("class_id") != -1)).to_series()
        )
        self.spare, self.deleted = np.zeros((2, len(labels)), bool)
        self.excused, self.orphan_weight = np.zeros(len(boxes), bool), np.ones(len(boxes))
        self.score, self._hit_by = boxes["score"].to_numpy(), labels["prediction"].fill_null(-1).to_numpy()

    @cached_property
    def objects(self) -> dict[str, np.ndarray]:
        return self._sides.by_scene(self._side, self.matches.labels, COUNTS)

    @cached_property
    def false(self) -> dict[str, np.ndarray]:
        return self._sides.by_scene(self._side, self.matches.predictions, _IS_FALSE)

    @cached_property
    def of_labels(self) -> dict[str, np.ndarray]:
        """The traits, with the shares as coarse as the limits were found on."""
        table = self.matches.labels.select(**TRAITS).with_columns(
            self._sides.labels[self._side].select(SHARES)
        )
        return {column.name: column.to_numpy() for column in table}

    @cached_property
    def _of_boxes(self) -> dict[str, np.ndarray]:
        table = self.matches.predictions.select(**{trait: TRAITS[trait] for trait in IN_PIXELS})
        return {column.name: column.to_numpy() for column in table}

    def hits(self, objects: np.ndarray) -> np.ndarray:
        """The rows of the predictions that found any of these labels."""
        found = self._hit_by[objects]
        return found[found >= 0]

    def past(self, limit: Limit, scene: str) -> "_Past":
        """Among what no earlier limit has left out."""
        objects, false = self.objects[scene], self.false[scene]
        objects, false = objects[~self.spare[objects]], false[~self.excused[false]]
        values = self.of_labels[limit.trait][objects]
        if limit.trait in IN_PIXELS:
            false = false[limit.is_past(self._of_boxes[limit.trait][false])]
        return _Past(self, values, objects[limit.is_past(values)], false)

    def rescored(self, labels: pl.DataFrame) -> Matches:
        """`labels` are its own, perhaps with other corners."""
        one = self.matches
        if labels is one.labels and not (self.deleted.any() or self.spare.any() or self.excused.any()):
            return one
        # A label of no class matches nothing, and its row stays where it was.
        labels = labels.with_columns(
            class_id=pl.when(pl.Series(self.deleted)).then(-1).otherwise("class_id"),
            role=pl.when(pl.Series(self.spare), pl.col("role") == COUNTED).then(SPARE).otherwise("role"),
        )
        boxes = one.predictions.with_columns(pl.col("excused") | self.excused)
        return one.rematched(labels, boxes)


class _Past(NamedTuple):
    """What lies past a limit on one side of one scene."""

    side: _Side
    # The trait of all objects, past the limit or not.
    values: np.ndarray
    objects: np.ndarray
    # The false positives that may be past it. Only their size tells.
    false: np.ndarray

    @property
    def within(self) -> int:
        return max(len(self.values) - len(self.objects), 1)


def _orphans(strict: _Past, loose: _Past) -> float:
    """The strict side's surplus of false positives, over what unlabelled objects past the limit would cause.

    Near 1, those objects are there and the model finds them. Near 0, they are absent or marked as regions.
    """
    found = loose.side.score[loose.side.hits(loose.objects)]
    # Faint false positives come and go for other reasons, so only those as sure as these hits are counted.
    faint = _nearest_rank(found, 0.3)
    more, fewer = (
        np.count_nonzero(one.side.score[one.false] >= faint) / one.within for one in (strict, loose)
    )
    return float((more - fewer) / (max(len(found[found >= faint]), 1) / loose.within))


def _is_unseen(limit: Limit, strict: _Past, loose: _Past) -> bool:
    """A simulator labels whatever it renders, so only real labels can be suspected of skipping the unseen."""
    recall = len(loose.side.hits(loose.objects)) / max(len(loose.objects), 1)
    unrecorded = limit.trait not in IN_PIXELS and len(np.unique(strict.values)) == 1
    return limit.strict == "real" and recall < (0.25 if unrecorded else 0.5)


def _apply(limit: Limit, scene: str, both: list[_Side], paired: bool) -> str | None:
    """Gives what a rule without pairs must do to objects past the limit, or None if they are content."""
    strict, loose = (both[side].past(limit, scene) for side in (limit.side, 1 - limit.side))
    orphans = _orphans(strict, loose)
    # Objects that one side lacks altogether are a matter of content, not of labels.
    if not (orphans >= _SOME_ORPHANS or len(strict.side.regions) or _is_unseen(limit, strict, loose)):
        return None
    verb = "delete" if limit.trait not in IN_PIXELS and orphans >= _SOME_ORPHANS else "ignore"
    for side, _, objects, false in (strict, loose):
        # Without pairs, nothing shows which predictions lie on hidden, unlabelled objects. To be scored
        # alike, the other side must then lose those labels too, and pay for its predictions on them.
        if verb == "delete" and not paired:
            side.deleted[objects], side.orphan_weight[side.hits(objects)] = True, min(orphans, 5)
        else:
            side.spare[objects] = True
            side.excused[false] |= limit.trait in IN_PIXELS
    return verb


def _across(matches: Matches, others: pl.DataFrame) -> np.ndarray:
    """The rows of false positives that stand where only the paired frame has a label."""
    false = (
        matches.predictions.lazy()
        .with_row_index("row")
        .filter(_IS_FALSE)
        .select("row", "index", *CORNERS)
        .collect()
    )
    overlap = nearest(others, false, len(matches.dataset.frames))[1]
    return false["row"].to_numpy()[overlap >= min(matches.options.iou, 0.4)]


def _skip(limit: Limit, verb: str, both: list[_Side]) -> Skip:
    """A limit is found on shares made equally coarse, and a rule takes them as they are recorded."""
    if limit.trait in IN_PIXELS:
        return Skip(verb, limit.trait, math.floor(limit.value * 10) / 10)
    highest = 0.0
    for side in both:
        rows = side.objects["all"]
        kept = rows[~limit.is_past(side.of_labels[limit.trait][rows])]
        highest = np.nanmax(side.matches.labels[limit.trait].to_numpy()[kept], initial=highest)
    return Skip(verb, limit.trait, math.ceil(round(highest * 100, 6)) / 100)


def _skips(verbs: dict[Limit, str], pooled: list[Limit], both: list[_Side]) -> list[tuple[Skip, Limit]]:
    """One for each trait: the limit of all scenes together, or else the one with the most objects."""
    chosen = {limit.trait: limit for limit in sorted(verbs, key=lambda limit: limit.objects)}
    shared = {(limit.trait, limit.strict): limit for limit in pooled}
    limits = [(shared.get((own.trait, own.strict), own), verbs[own]) for own in chosen.values()]
    return [
        (_skip(limit, verb, both), limit)
        for limit, verb in limits
        if not any(other.covers(limit) for other, _ in limits)
    ]


def _regions_flatter(own: _Side, other: _Side) -> bool:
    """Whether the side without ignore regions pays for unlabelled objects like those that the regions hide.

    Regions make up for labels that are missing. Beside a side that labels everything, they must stay.
    """
    boxes, objects = own.matches.predictions, [max(len(side.objects["all"]), 1) for side in (own, other)]
    sure = _nearest_rank(own.score[own.hits(own.objects["all"])], 0.25)
    taken = own.matches.labels["role"].gather(boxes["label"].filter(boxes["score"] >= sure).drop_nulls())
    false = [np.count_nonzero(side.score[side.false["all"]] >= sure) for side in (own, other)]
    return bool(false[1] / objects[1] - false[0] / objects[0] > (taken == REGION).sum() / objects[0] / 2)


def _as_real(sim: Matches, paired: PairedObjects | None) -> pl.DataFrame:
    """The simulated labels with the outlines of their real counterparts, if both see the same scene."""
    if not (paired and paired.cameras["all"].is_same):
        return sim.labels
    real = paired.moved[0].with_columns(to=paired.rows[0][paired.moved[0]["row"].to_numpy()])
    real = real.filter(pl.col("to") >= 0).sort("to")
    rows, drawn = real["to"].to_numpy(), corners(real)
    own = sim.labels[rows].with_columns(index=np.arange(len(rows), dtype=np.uint32))
    overlap = nearest(own, real.with_columns(own["index"]), len(rows))[1]
    if np.median(overlap) < _SAME_OUTLINE or np.mean(overlap < 0.99) < 0.01:
        return sim.labels
    return redrawn(sim.labels, rows, drawn)


def relabel(
    comparison: Comparison, sides: LabelPair, paired: PairedObjects | None, rules: dict[str, list[Limit]]
) -> Relabelled:
    both = [_Side(matches, sides, at) for at, matches in enumerate((comparison.real, comparison.sim))]
    applied, verbs = {scene.name: list[Limit]() for scene in sides.leaves}, dict[Limit, str]()
    for scene, limits in applied.items():
        for limit in rules[scene]:
            if verb := _apply(limit, scene, both, bool(paired)):
                limits.append(limit)
                verbs[limit] = verb
    strict, dropped = {limit.side for limits in applied.values() for limit in limits}, False
    for side, other in both_ways():
        if paired:
            rows = paired.rows[other][both[other].spare]
            both[side].spare[rows[rows >= 0]] = True
            alone = paired.moved[other].filter(paired.rows[other][paired.moved[other]["row"].to_numpy()] < 0)
            both[side].excused[_across(both[side].matches, alone)] = True
        # Regions on the strict side mark what its rule leaves out, and stay. Others are a rule apart.
        one_sided = len(both[side].regions) and not len(both[other].regions)
        if one_sided and side not in strict and _regions_flatter(both[side], both[other]):
            both[side].deleted[both[side].regions], dropped = True, True
    real, sim = both[0].rescored(comparison.real.labels), both[1].rescored(_as_real(comparison.sim, paired))
    if real is not comparison.real or sim is not comparison.sim:
        comparison = replace(comparison, real=real, sim=sim)
    return Relabelled(
        comparison, applied, _skips(verbs, rules["all"], both), dropped, [side.orphan_weight for side in both]
    )
