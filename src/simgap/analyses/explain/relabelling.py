"""Both domains scored again under one labelling rule."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from simgap.analyses.comparison import Comparison
from simgap.analyses.explain.rules import Limit
from simgap.analyses.explain.sides import IN_PIXELS, Sides
from simgap.analyses.explain.twins import Twins
from simgap.scoring.kernels import COUNTED, FALSE, REGION, SPARE
from simgap.scoring.matching import Matches, match_tables, nearest

_FOUND = pl.col("prediction").is_not_null()


@dataclass(frozen=True)
class Relabelled:
    comparison: Comparison
    # The limits that were applied, by scene.
    rules: dict[str, list[Limit]]
    # Whether one side's ignore regions were dropped because the other has none.
    dropped_regions: bool


def _false_boxes(matches: Matches) -> pl.DataFrame:
    return matches.predictions.with_row_index("row").filter(pl.col("kind") >= 0, outcome=FALSE)


def _orphans(limit: Limit, objects: list[pl.DataFrame], false: list[pl.DataFrame]) -> float:
    """The strict side's surplus of false positives, over what unlabelled objects past the limit would cause.

    Near 1, those objects are there and the model finds them. Near 0, they are absent or marked as regions.
    """
    strict, loose = limit.side, 1 - limit.side
    inside = [max(len(side.filter(~limit.past)), 1) for side in objects]
    found = objects[loose].filter(limit.past, _FOUND)["score"]
    # Faint false positives come and go for other reasons, so only those as sure as these hits are counted.
    faint = found.quantile(0.3) or 0
    alike = [
        side.filter(pl.col("score") >= faint, limit.past if limit.trait in IN_PIXELS else True)
        for side in false
    ]
    surplus = len(alike[strict]) / inside[strict] - len(alike[loose]) / inside[loose]
    return surplus / (max(int((found >= faint).sum()), 1) / inside[loose])


def _is_labelling(limit: Limit, objects: list[pl.DataFrame], orphans: float, regions: bool) -> bool:
    """Objects that one side lacks altogether are a matter of content, not of labels."""
    past = objects[1 - limit.side].filter(limit.past)
    recall = past["prediction"].count() / max(len(past), 1)
    unrecorded = objects[limit.side][limit.trait].n_unique() == 1 if limit.trait not in IN_PIXELS else False
    # A simulator labels whatever it renders, so only real labels can be suspected of skipping the unseen.
    unseen = limit.strict == "real" and recall < (0.25 if unrecorded else 0.5)
    return orphans >= 0.4 or unseen or regions


def _across(matches: Matches, others: pl.DataFrame) -> np.ndarray:
    """The rows of false positives that stand where only the twin frame has a label."""
    false = _false_boxes(matches)
    overlap = nearest(others, false, len(matches.dataset.frames))[1]
    return false["row"].to_numpy()[overlap >= min(matches.options.iou, 0.4)]


def relabel(
    comparison: Comparison, sides: Sides, twins: Twins | None, rules: dict[str, list[Limit]]
) -> Relabelled:
    both = comparison.real, comparison.sim
    labels = [one.labels.with_row_index("row") for one in both]
    scored = [
        table.with_columns(score=one.predictions["score"].gather(table["prediction"]))
        for table, one in zip(labels, both, strict=True)
    ]
    objects = [sides.split(side, scored[side].filter(sides.labels[side]["counts"])) for side in (0, 1)]
    false = [sides.split(side, _false_boxes(both[side])) for side in (0, 1)]
    regions = [
        table.select((pl.col("role") == REGION) & (pl.col("kind") != -1)).to_series().to_numpy()
        for table in labels
    ]
    spare, deleted = ([np.zeros(len(table), bool) for table in labels] for _ in range(2))
    excused = [one.predictions["excused"].to_numpy().copy() for one in both]
    applied: dict[str, list[Limit]] = {}
    for scene in sides.leaves:
        own, wrong = [side[scene.name] for side in objects], [side[scene.name] for side in false]
        applied[scene.name] = []
        for limit in rules[scene.name]:
            orphans = _orphans(limit, own, wrong)
            if not _is_labelling(limit, own, orphans, bool(regions[limit.side].any())):
                continue
            applied[scene.name].append(limit)
            # Nothing shows which predictions lie on hidden, unlabelled objects. To be scored alike, the
            # other side must then lose those labels too, and pay for its predictions on them.
            delete = not twins and limit.trait not in IN_PIXELS and orphans >= 0.4
            for side in (0, 1):
                (deleted if delete else spare)[side][own[side].filter(limit.past)["row"].to_numpy()] = True
                if limit.trait in IN_PIXELS:
                    excused[side][wrong[side].filter(limit.past)["row"].to_numpy()] = True
    if twins:
        for side, other in ((0, 1), (1, 0)):
            rows = twins.rows[other][spare[other]]
            spare[side][rows[rows >= 0]] = True
            alone = twins.moved[other].filter(twins.rows[other][twins.moved[other]["row"].to_numpy()] < 0)
            excused[side][_across(both[side], alone)] = True
    # Regions on the strict side mark what its rule leaves out, and stay. Other one-sided ones are a rule apart.
    strict = {limit.side for limits in applied.values() for limit in limits}
    one_sided = [
        regions[side].any() and not regions[1 - side].any() and side not in strict for side in (0, 1)
    ]
    again = []
    for side, one in enumerate(both):
        if (
            one_sided[side]
            or deleted[side].any()
            or spare[side].any()
            or excused[side].sum() > one.predictions["excused"].sum()
        ):
            # A label of no class matches nothing, and its row stays where it was.
            table = one.labels.with_columns(
                kind=pl.when(pl.Series(deleted[side] | (regions[side] & one_sided[side])))
                .then(-1)
                .otherwise("kind"),
                role=pl.when(pl.Series(spare[side]), pl.col("role") == COUNTED).then(SPARE).otherwise("role"),
            )
            boxes = one.predictions.with_columns(excused=excused[side])
            one = match_tables(one.dataset, one.model, one.classes, one.options, table, boxes)
        again.append(one)
    unchanged = again[0] is both[0] and again[1] is both[1]
    return Relabelled(
        comparison if unchanged else replace(comparison, real=again[0], sim=again[1]), applied, any(one_sided)
    )
