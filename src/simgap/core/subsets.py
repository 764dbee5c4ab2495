"""The part of a comparison that one check is about: its scene, class and filter, under its own settings."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from simgap.core import omissions
from simgap.core.check import Check, Doubt
from simgap.core.comparison import Comparison, Scene
from simgap.core.conditions import columns_in, no_such_column
from simgap.core.filters import Columns, Filter, Selected
from simgap.core.options import Options
from simgap.core.scenes import ALL, SceneFrames, scene_names
from simgap.core.scored import Scored
from simgap.core.task import task_of
from simgap.errors import InputError, some
from simgap.stats.gap import Sampling
from simgap.threads import in_threads


@dataclass(frozen=True)
class Subset:
    # Unscored: its name, scene, class, filter and settings.
    check: Check
    # Matched under the check's own settings and, with a filter on objects, with only those counting.
    comparison: Comparison
    # None if the simulation has nothing to compare. The first of the `doubts` then says why.
    scene: Scene | None
    doubts: list[Doubt] = field(default_factory=list)
    # What was left out, but is too little for a doubt.
    notes: list[str] = field(default_factory=list)
    # Masks of the real frames that the check is about, compared or not, and of those among them that hold its
    # objects. A default check has none.
    real_frames: tuple[np.ndarray, ...] = ()
    # Waiving this removes the check.
    optional: Doubt | None = None


def own_options(options: Options, check: Check) -> Options:
    """The run's options, with what the check scores by."""
    confidence = options.confidence if check.confidence is None else check.confidence
    return replace(options, metric=check.metric, iou=check.iou or options.iou, confidence=confidence)


def _rescored(scored: Scored, options: Options) -> Scored:
    if options not in scored.rescored:
        scoring = task_of(scored.dataset).scoring
        scored.rescored[options] = scoring.score(scored.dataset, scored.model, scored.classes, options)
    return scored.rescored[options]


def not_among(name: str, what: str, known: Sequence[str]) -> InputError:
    close = difflib.get_close_matches(name, known, 1)
    remedy = f"Did you mean {close[0]}?" if close else f"Choose from {some(known, 20)}."
    return InputError(f"a check names {name}, which is no {what}", remedy if known else "Leave it out.")


def columns_of(comparison: Comparison, names: Sequence[str], user: str) -> tuple[Columns, Columns]:
    """Both sides' columns. A pair of frames has one value of each, which is the real one if there is one."""
    if Columns not in comparison.memo:
        comparison.memo[Columns] = Columns.of(comparison.real), Columns.of(comparison.sim)
    (real, sim), frames = comparison.memo[Columns], comparison.layout.scenes[0]
    for name in names:
        if name not in (known := [*real.names, *sim.names]):
            raise no_such_column(name, dict.fromkeys(known), user)
    if isinstance(frames.sampling, Sampling):
        of_real = [name for name in names if real.on_frames(name) and not sim.on_objects(name)]
        of_sim = [name for name in real.lacking(names) if sim.on_frames(name)]
        real, sim = (
            real.taking(sim, of_sim, frames.real, frames.sim),
            sim.taking(real, of_real, frames.sim, frames.real),
        )
    if lacking := real.lacking(names):
        problem = f"{user} needs {lacking[0]}, of which the real data has no value"
        raise InputError(problem, "Add that column to the real data.", comparison.real.dataset.path)
    return real, sim


def _scene_frames(comparison: Comparison, name: str) -> tuple[SceneFrames | None, np.ndarray]:
    """The compared frames of the scene, if any, and a mask of all its real frames."""
    layout, names = comparison.layout, scene_names(comparison.real.dataset.frames)
    inside = (names == name).to_numpy()
    if name == ALL or (inside.all() and not comparison.sim.dataset.scenes_stated):
        return layout.scenes[0], np.ones(len(names), bool)
    frames = next((one for one in layout.scenes if one.name == name), None)
    if frames is not None and not inside.any():
        # Only the simulated frames of these pairs state a scene.
        inside = np.isin(np.arange(len(names)), frames.real)
    return frames, inside


def matches_nothing(check: Check, noun: str) -> InputError:
    remedy = "Check its filter, class and scene against the data, or leave it out."
    return InputError(f"the check {check.name} matches no real {noun}", remedy)


def _under(comparison: Comparison, check: Check) -> Comparison:
    """Scored under the check's own metric, overlap and confidence."""
    options = own_options(comparison.real.options, check)
    if options == comparison.real.options:
        return comparison
    if options not in comparison.memo:
        real, sim = (_rescored(side, options) for side in (comparison.real, comparison.sim))
        comparison.memo[options] = replace(comparison, real=real, sim=sim)
    return comparison.memo[options]


def _of_objects(comparison: Comparison, real: Filter, sim: Filter) -> Comparison:
    if not (real.of_objects or sim.of_objects):
        return comparison
    if (key := (Filter, real.where)) not in comparison.memo:
        sides, frames = ((comparison.real, real), (comparison.sim, sim)), len(real.columns.frames)
        first, second = in_threads(lambda side: side[0].of_objects(side[1]), sides, frames)
        comparison.memo[key] = replace(comparison, real=first, sim=second)
    return comparison.memo[key]


def _of_class(comparison: Comparison, scene: Scene, class_: str | None) -> Scene | None:
    if not class_ or len(comparison.real.classes) < 2:
        return scene
    parts = task_of(comparison.real.dataset).scoring.by_class(comparison, scene)
    return next((part for name, part in parts if name == class_), None)


def subset(comparison: Comparison, check: Check, *, nulls: bool = True, rare_classes: bool = True) -> Subset:
    """`check` may be a stored one. It stops the run if nothing real matches.

    The flags say whether rows without a value raise a doubt, and rare classes that the simulation lacks.
    """
    comparison, simulator = _under(comparison, check), comparison.simulator
    names = columns_in(check.where) if check.where else []
    filters = [Filter(check.where, one) for one in columns_of(comparison, names, f"the check {check.name}")]
    compared, inside = _scene_frames(comparison, check.scene)
    labelled = inside & comparison.real.dataset.frames["labelled"].to_numpy()
    real = Selected(filters[0], check.class_, np.flatnonzero(labelled))
    if real.is_empty:
        raise matches_nothing(check, real.noun)

    def untested(doubt: str, finding: str, subject: str) -> Subset:
        return Subset(check, comparison, None, [Doubt(doubt, finding, "Add that to the simulation", subject)])

    if compared is None:
        finding = f"{simulator} has no frames to compare with the real scene {check.scene}."
        return untested("missing-scene", finding, check.scene)
    if lacking := filters[1].columns.lacking(names):
        return untested("missing-subset", f"{simulator} has no value of {lacking[0]}.", lacking[0])
    frames, sim = (
        compared.only(filters[0].frames[0], filters[1].frames[0]),
        Selected(filters[1], check.class_, compared.sim),
    )
    if replace(real, frames=frames.real).is_empty or replace(sim, frames=frames.sim).is_empty:
        finding = (
            f"{simulator} has nothing to compare with the {real.count:,} real {real.noun} of {check.name}."
        )
        return untested("missing-subset", finding, check.name)
    narrowed = _of_objects(comparison, *filters)
    assert check.margin is not None
    whole = replace(narrowed.scene(frames), margin=check.margin, side=check.side, min_score=check.min_score)
    if (scene := _of_class(narrowed, whole, check.class_)) is None:
        if not real.count:
            raise matches_nothing(check, real.noun)
        return untested(
            "missing-class", f"{simulator} has no {check.class_} for {check.name}.", str(check.class_)
        )
    omitted = [
        *omissions.unlike_pairs(comparison, check, frames),
        *(omissions.unknown_values(check, compared, real, sim) if nulls else ()),
        *omissions.classes(check, real, replace(sim, frames=frames.sim), rare=rare_classes),
        *omissions.scenes(comparison, check, compared, real, sim),
    ]
    notes = [one.doubt.finding for one in omitted if not one.matters]
    kept = filters[0].frames[0] & inside
    return Subset(
        check,
        narrowed,
        scene,
        [one.doubt for one in omitted if one.matters],
        [*notes, *omissions.unseen_texts(check, filters[0])],
        (kept, real.per_frame > 0) if real.noun == "objects" else (kept,),
    )
