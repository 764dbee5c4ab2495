"""The traits in which simulated objects and frames are matched to real ones, and those that must not be."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from simgap.core.comparison import Comparison
from simgap.stats.features import Features, Trait
from simgap.stats.groups import Groups
from simgap.tasks.detection.explain.content import COLUMN, Coverage
from simgap.tasks.detection.explain.label_pair import LabelPair, coded, crowding, known
from simgap.tasks.detection.kernels import FALSE, HIT
from simgap.tasks.detection.matching import DETECTED, Matches

# A number with at most so many values is a category. Text with more than the most is a name or a note.
_FEW_VALUES, _MAX_LEVELS = 8, 30
_MAX_ROWS = 20_000
# A column is the model's doing if its outcomes explain more of the variance than this. Weather can rule a
# frame's outcomes, but little that was not measured on the model tells one object's hit from another's miss.
_MAX_EXPLAINED_OF_FRAMES, _MAX_EXPLAINED_OF_OBJECTS = 0.9, 0.2


@dataclass(frozen=True)
class Traits:
    # With a value for each label, and for each frame of the data sets.
    of_labels: list[Trait]
    of_frames: list[Trait]
    # Why a trait or column is not matched.
    unmatched: dict[str, str]


def _numbers(name: str, sides: Sequence[pl.Series], **settings: Any) -> Trait:
    """Missing values take the real side's median."""
    real, sim = (side.cast(pl.Float32).to_numpy() for side in sides)
    if not (np.isfinite(real).all() and np.isfinite(sim).all()):
        middle = np.median(real[np.isfinite(real)]) if np.isfinite(real).any() else np.float32(0)
        real, sim = (np.where(np.isfinite(side), side, middle) for side in (real, sim))
    if settings.get("log"):
        real, sim = np.maximum(real, 1e-4), np.maximum(sim, 1e-4)
    return Trait(name, (real, sim), **settings)


def _category(name: str, sides: Sequence[pl.Series]) -> Trait:
    texts, codes = zip(*map(coded, sides), strict=True)
    texts = [["(none)" if text is None else text.lower() for text in own] for own in texts]
    levels = sorted({*texts[0], *texts[1]})
    real, sim = (
        np.searchsorted(levels, own).astype(np.int32)[at] for own, at in zip(texts, codes, strict=True)
    )
    return Trait(name, (real, sim), levels)


def _crowding(sides: Sequence[pl.Series]) -> Trait:
    return _numbers("crowding", sides, log=True, optional=True, rows_per_bend=500, slack=1.5)


def recounted(traits: Traits, comparison: Comparison) -> Traits:
    """With the crowding of what a labelling rule has left. Skipped labels would make a side look empty."""
    own = [
        pl.Series(crowding(one.labels, len(one.dataset.frames))) for one in (comparison.real, comparison.sim)
    ]
    return replace(
        traits, of_labels=[_crowding(own) if one.name == "crowding" else one for one in traits.of_labels]
    )


def _standard(sides: LabelPair) -> list[Trait]:
    def number(name: str, **settings: Any) -> Trait:
        return _numbers(name, [labels[name] for labels in sides.labels], **settings)

    classes = [labels[sides.class_column] for labels in sides.labels]
    if sides.class_column == "class_id":
        classes = [
            pl.Series(list(sides.classes), dtype=pl.Categorical).gather(own.clip(0)) for own in classes
        ]
    found = [
        _category("class", classes),
        number("size" if sides.in_pixels else "distance", log=True, rows_per_bend=30),
        *map(number, sides.shares),
    ]
    if sides.in_pixels and all(map(known, sides.of_objects("distance"))):
        found.append(number("distance", log=True, optional=True, slack=1.1))
    if "cover" not in sides.shares:
        found.append(number("cover", optional=True))
    found.append(_crowding([labels["crowding"] for labels in sides.labels]))
    if not sides.in_pixels:
        found += [number(name, optional=True) for name in ("aspect", "size_l", "size_h")]
        return [*found, number("bearing", optional=True, rows_per_bend=1000, min_rows=500)]
    found.append(number("shape", log=True, optional=True))
    # Where a box stands says little beside all that, so only plenty of objects can afford it.
    found += [number(name, optional=True, rows_per_bend=1000, min_rows=500) for name in ("down", "across")]
    return found


def _counts_up(values: pl.Series) -> bool:
    steps = values.drop_nulls().cast(pl.Float64).diff().drop_nulls().to_numpy()
    return bool(np.sum(steps > 0) > 9 * np.sum(steps < 0))


def _column(name: str, sides: Sequence[pl.Series]) -> Trait | str:
    """One of the user's columns, or why it cannot be matched."""
    if any(not side.count() for side in sides):
        return "one side does not record it"
    if not (sides[0].dtype.is_numeric() and sides[1].dtype.is_numeric()):
        if max(side.n_unique() for side in sides) > _MAX_LEVELS:
            return f"it has more than {_MAX_LEVELS} different texts"
    elif pl.concat([side.cast(pl.Float64) for side in sides]).n_unique() > _FEW_VALUES:
        if any(map(_counts_up, sides)):
            return "it counts up, as a clock or an id does"
        if not all(map(known, sides)):
            return "one side lacks over a quarter of its values"
        return _numbers(COLUMN + name, sides)
    return _category(COLUMN + name, sides)


def _by_frame(matches: Matches) -> list[np.ndarray]:
    """Each frame's objects, hits, false positives and sum of scores."""
    boxes, frames = matches.predictions.filter(DETECTED), len(matches.dataset.frames)
    frame, score, outcome = (boxes[name].to_numpy() for name in ("index", "score", "outcome"))
    summed = (np.bincount(frame, one, frames) for one in (outcome == HIT, outcome == FALSE, score))
    return [matches.select(np.arange(frames)).objects, *summed]


def _outcomes(matches: Matches, by_frame: list[np.ndarray], rows: np.ndarray) -> np.ndarray:
    """How the model did on each of these labels, and on its frame."""
    objects, hits, false, scores = by_frame
    of_frame = [hits, false, hits / np.maximum(objects, 1), scores / np.maximum(hits + false, 1)]
    of_frame += [hits < objects, hits + false > 0, false > 0]
    labels = matches.labels.select("index", "prediction")[rows]
    own = matches.predictions.select(pl.col("score", "iou").gather(labels["prediction"]).fill_null(0))
    index, found = labels["index"].to_numpy(), labels["prediction"].is_not_null().to_numpy()
    return np.column_stack([found, own.to_numpy(), own["score"] > 0.5, *(one[index] for one in of_frame)])


def _thinned(rows: np.ndarray) -> np.ndarray:
    return rows[:: len(rows) // _MAX_ROWS + 1]


def _stacked(traits: list[Trait], rows: list[np.ndarray], independent: float = 0) -> np.ndarray:
    groups = [Groups.single(len(values)) for values in traits[0].values]
    features = Features(traits, groups, rows, np.array([independent]))
    return np.vstack([features.of(side, rows[side]).T for side in (0, 1)])


def _follows_model(
    trait: Trait, rows: list[np.ndarray], outcomes: np.ndarray, others: np.ndarray, most: float
) -> bool:
    """Whether the model's outcomes explain more than `most` of a column, or its difference between the sides.

    A consequence, such as whether the car braked, differs only as far as the outcomes do. A cause, such as
    fog, still differs among rows with the same outcome. The `others` are held fixed.
    """
    column, side = _stacked([trait], rows), np.repeat([0, 1], [len(own) for own in rows])
    others = np.column_stack([side, np.ones(len(side)), others])
    fits = [np.linalg.lstsq(others, one, rcond=1e-8)[0] for one in (column, outcomes)]
    own, theirs = column - others @ fits[0], outcomes - others @ fits[1]
    slopes = np.linalg.lstsq(theirs, own, rcond=1e-8)[0]
    explained = np.max(np.sum((theirs @ slopes) ** 2, 0) / np.maximum(np.sum(own**2, 0), 1e-6), initial=0)
    shift, accounted = fits[0][0], fits[1][0] @ slopes
    return bool(explained > most or (explained > 0.05 and accounted @ shift > 0.75 * shift @ shift))


def _objections(
    comparison: Comparison, standard: list[Trait], columns: list[Trait], of_frames: list[Trait]
) -> dict[str, str]:
    """Matching on any of these columns would remove the very difference that is to be measured.

    All `columns` have a value for each label. Some of them are also `of_frames`, with one for each frame.
    """
    scene, sides, found = comparison.scenes[0], (comparison.real, comparison.sim), {}
    rows = [_thinned(part.object_row) for part in (scene.real, scene.sim)]
    if not (len(rows[0]) and len(rows[1])):
        return {}
    by_frame, frames = list(map(_by_frame, sides)), [_thinned(scene.frames.real), _thinned(scene.frames.sim)]
    others = _stacked(standard, rows, min(map(len, rows)) / 10)
    outcomes = np.vstack(list(map(_outcomes, sides, by_frame, rows)))
    # No label speaks for a frame without objects, which may hold most of the false positives.
    objects, _, false, _ = np.hstack([np.array(own)[:, at] for own, at in zip(by_frame, frames, strict=True)])
    alarms = np.column_stack([false, false > 0, (false > 0) & (objects == 0)])
    content = np.column_stack([objects, objects == 0])
    for column in columns:
        whole = [one for one in of_frames if one.name == column.name]
        most = _MAX_EXPLAINED_OF_FRAMES if whole else _MAX_EXPLAINED_OF_OBJECTS
        coverage = Coverage(
            column.take(rows), [Groups.single(len(own)) for own in rows], np.array([len(rows[0])])
        )
        if sum(hole.condition.real_share for hole in coverage.holes(0, np.array([True]))) > 0.99:
            found[column.name] = "the sides share none of its values, so it only names the side"
        elif _follows_model(column, rows, outcomes, others, most) or any(
            _follows_model(one, frames, alarms, content, most) for one in whole
        ):
            found[column.name] = "it follows the model’s own hits, misses or scores"
    return found


def find_traits(comparison: Comparison, sides: LabelPair) -> Traits:
    if Traits not in sides.memo:
        sides.memo[Traits] = _standard(sides)
    standard, unmatched, own = sides.memo[Traits], {}, dict[str, list[Trait]]()
    for table in ("boxes", "frames"):
        own[table] = []
        tables = [
            one.labels if table == "boxes" else one.dataset.frames
            for one in (comparison.real, comparison.sim)
        ]
        for name in dict.fromkeys(name for data in sides.datasets for name in data.own_columns(table)):
            found = _column(name, [one.get_column(name, default=pl.Series()) for one in tables])
            if isinstance(found, str):
                unmatched[COLUMN + name] = found
            else:
                own[table].append(found)
    frames = [labels["index"].to_numpy() for labels in sides.labels]
    columns = list(
        {one.name: one for one in [*own["boxes"], *(one.take(frames) for one in own["frames"])]}.values()
    )
    if columns:
        unmatched |= _objections(comparison, standard, columns, own["frames"])
    of_labels, of_frames = (
        [one for one in some if one.name not in unmatched] for some in (columns, own["frames"])
    )
    return Traits([*standard, *of_labels], of_frames, unmatched)
