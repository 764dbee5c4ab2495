"""Choose the scenes and the held-out frames, and run every experiment that they allow."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from simgap.core.advice import Advice
from simgap.core.comparison import REAL, Comparison, Scene
from simgap.core.scenes import ALL, SceneFrames
from simgap.data.blocks import BETWEEN
from simgap.errors import InputError, some
from simgap.images.effects import Effects
from simgap.report.wording import interval, signed
from simgap.translate.camera_training import MAX_SCENES, fit_sides
from simgap.translate.frames import Side
from simgap.translate.training_frames import HELD_OUT, split_alone
from simgap.workflows.compare.experiments.command import translate_command
from simgap.workflows.compare.experiments.sensor import most_helpful, try_camera
from simgap.workflows.compare.experiments.swaps import NoSwap, try_swaps
from simgap.workflows.compare.experiments.trial import Trial
from simgap.workflows.prepare import Prepared
from simgap.workflows.study import Domain

# A scene needs so many frames a side. The model runs on at most so many in each experiment.
MIN_FRAMES, MAX_FRAMES = 20, 200
HOLD_OUT = 0.5


def _sides(comparison: Comparison, frames: SceneFrames) -> list[Side]:
    """Each side's frames of the scene, split in whole blocks. Paired frames share their part."""
    sides, shared = [], None
    for scored, rows in ((comparison.real, frames.real), (comparison.sim, frames.sim)):
        own = split_alone(scored.dataset.frames[rows], HOLD_OUT, seed=0) if shared is None else shared
        shared = own if comparison.pairing.pairs is not None else None
        parts = np.full(len(scored.dataset.frames), BETWEEN, own.dtype)
        parts[rows] = own
        sides.append(Side(scored.dataset, parts, rows))
    return sides


def _held_out(side: Side) -> np.ndarray:
    """Whether each frame of the data set is tried."""
    rows = np.array(side.of(HELD_OUT))
    count = min(len(rows), MAX_FRAMES)
    return np.isin(np.arange(len(side.parts)), rows[np.arange(count) * len(rows) // count])


def _swaps(ready: Prepared, trial: Trial, camera: Effects) -> dict[str, Advice]:
    if not trial.scene.paired:
        raise NoSwap("the frames are not paired")
    names = [name for members in ready.classes.values() for name in members]
    rules = [ready.road_colours[domain] for domain in (REAL, trial.sim.name)]
    real, sim = ready.task.pictures.regions([trial.real, trial.sim], names, rules)
    if not (real and sim):
        raise NoSwap("nothing says where the objects are")
    return try_swaps(trial, camera, (real, sim))


def _obstacle(scene: Scene) -> str | None:
    if np.isnan(scene.gap.estimate):
        return "there is no score"
    if scene.gap.verdict == "equivalent":
        return "the gap is within the margin"
    if min(len(np.unique(rows)) for rows in (scene.frames.real, scene.frames.sim)) < MIN_FRAMES:
        return f"they take {MIN_FRAMES} labelled frames a side"
    return None


def _in_scene(
    ready: Prepared, comparison: Comparison, domain: Domain, scene: Scene
) -> tuple[list[Advice], str]:
    """Also says what was done."""
    if reason := _obstacle(scene):
        return [], f"none were run, because {reason}."
    sides = _sides(comparison, scene.frames)
    trial = Trial.on(comparison, ready.ran[comparison.model], scene.frames.only(*map(_held_out, sides)))
    said = [f"{len(trial.sim.frames):,} frames were held out for them."]
    try:
        camera = fit_sides(*sides)
    except InputError as error:  # Frames that are too small for it must not cost the user the verdict.
        found = []
        said.append(f"No camera was fitted, because {error.problem}.")
    else:
        found = try_camera(trial, camera, partial(translate_command, comparison, domain, scene.frames))
        said += [] if found else ["The fitted camera changes nothing visible, so it was not tried."]
    rows, best = {one.name: one.row for one in found}, most_helpful(found)
    # Without classes there are no objects to swap.
    if ready.classes:
        try:
            rows |= _swaps(ready, *((best.trial, best.effects) if best else (trial, Effects())))
        except NoSwap as error:
            said.append(f"Objects and scenery could not be told apart, because {error}.")
    if rows:
        effects = (
            f"{name} {signed(row.effect)} ({interval(row.low, row.high)})" for name, row in rows.items()
        )
        said.append(f"The gap narrowed by: {'; '.join(effects)}.")
        if not any(row.helps for row in rows.values()):
            said.append("None of them closes the gap by more than chance could.")
    return list(rows.values()), " ".join(said)


def experiments(ready: Prepared, comparisons: Sequence[Comparison]) -> list[Advice]:
    """A row for each thing tried. The notes get their effects, and why others could not be tried."""
    if not ready.ran:
        raise InputError(
            "experiments run the model on changed frames", "Add --model, or drop --with experiments."
        )
    # A translation of another simulator is an experiment on that one already.
    domains = {
        loaded.dataset.name: loaded.domain
        for loaded, lineage in zip(ready.loaded[1:], ready.lineages, strict=True)
        if lineage.source is None
    }
    rows, notes = [], []
    for one in comparisons:
        if one.model not in ready.ran or one.simulator not in domains:
            continue
        # One camera cannot serve both day and night, so stated scenes are tried apart.
        scenes = one.stated_scenes if len(one.stated_scenes) > 1 else one.scenes[:1]
        scenes = sorted(scenes, key=lambda scene: -abs(np.nan_to_num(scene.gap.estimate)))
        for scene in scenes[:MAX_SCENES]:
            found, said = _in_scene(ready, one, domains[one.simulator], scene)
            where = "" if scene.name == ALL else f" in {scene.name}"
            rows += found
            notes.append(f"Experiments on {one.simulator}{where} with {one.model}: {said}")
        if left := [scene.name for scene in scenes[MAX_SCENES:]]:
            notes.append(f"Experiments left out the scenes with the smallest gaps: {some(left)}.")
    # The terminal shows only the first notes, and these were asked for.
    ready.notes[:0] = notes
    return rows
