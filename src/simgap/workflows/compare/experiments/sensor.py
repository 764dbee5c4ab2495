"""The fitted camera, one effect at a time."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from simgap.bars import progress
from simgap.core.advice import Advice, tried
from simgap.images.effects import Effects
from simgap.images.files import read_rgb
from simgap.translate.camera import develop, settings
from simgap.workflows.compare.experiments.trial import Trial

# Each experiment's settings, and what to do. Settings that can stand in for each other are tried together.
GROUPS = {
    "jpeg": (("jpeg",), "Compress the simulated frames like the real ones"),
    "noise": (("noise",), "Add sensor noise to the simulated frames"),
    "blur": (("blur",), "Blur the simulated frames as the real lens does"),
    "exposure": (
        ("haze", "exposure", "contrast"),
        "Give the simulated frames the real exposure and contrast",
    ),
    "colour": (("colour", "saturation"), "Give the simulated frames the real colour balance"),
    "vignette": (("vignette",), "Darken the corners of the simulated frames"),
    "bloom": (("bloom",), "Add a glow around the highlights of the simulated frames"),
}
WHOLE = "camera"
WHOLE_ACTION = "Pass the simulated frames through the whole fitted camera"
# An effect that changes pixels by less than this (root mean square, in levels of 255) is not worth a run.
MIN_CHANGE = 1.5
SAMPLES = 4
# The whole camera is advised only if it adds this share to what its best effect does alone.
MIN_GAIN = 0.2

# From an experiment's name and its effects to the command that applies them.
Command = Callable[[str, Effects], str]


class Tried(NamedTuple):
    name: str
    row: Advice
    effects: Effects
    # The same frames, with the model's predictions behind these effects.
    trial: Trial


def _visible(trial: Trial, before: Effects, after: Effects) -> bool:
    images = trial.sim.frames["image"]
    frames = map(read_rgb, images.gather_every(-(-len(images) // SAMPLES)))
    changes = (develop(after, frame).astype(np.float32) - develop(before, frame) for frame in frames)
    return bool(np.mean([np.mean(change**2) for change in changes]) >= MIN_CHANGE**2)


def _try(trial: Trial, name: str, action: str, effects: Effects, command: Command) -> Tried:
    images = trial.sim.frames["image"].to_list()
    after = trial.with_data(sim=trial.run(name, lambda index: develop(effects, read_rgb(images[index]))))
    values = ", ".join(f"{setting} {value}" for setting, value in settings(effects).items())
    row = tried(
        trial.scene,
        after.scene.measures,
        cause="appearance",
        action=f"{action} ({values}).",
        command=command(name, effects),
    )
    if (row.effect or 0) <= 0:
        row = replace(row, action=f"This did not narrow the gap: {row.action[0].lower()}{row.action[1:]}")
    return Tried(name, row, effects, after)


def _alone(trial: Trial, camera: Effects, command: Command) -> list[Tried]:
    visible, found = {}, dict[str, Tried]()
    for name, (members, _) in GROUPS.items():
        # Compression removes much of the noise, so the fitted level is right only together with it.
        # Noise is therefore tried on top of compression, and gets credit only for what it adds.
        base = Effects(jpeg=camera.jpeg if name == "noise" else None)
        effects = replace(base, **{member: getattr(camera, member) for member in members})
        if effects != base and _visible(trial, base, effects):
            visible[name] = effects
    for name in progress(visible, "Trying the camera’s effects"):
        start = found["jpeg"].trial if name == "noise" and "jpeg" in found else trial
        found[name] = _try(start, name, GROUPS[name][1], visible[name], command)
    return list(found.values())


def try_camera(trial: Trial, camera: Effects, command: Command) -> list[Tried]:
    """Each visible effect, and all together unless one of them does about as well alone."""
    found = _alone(trial, camera, command)
    if len(found) < 2:
        return found
    whole = _try(trial, WHOLE, WHOLE_ACTION, camera, command)
    if best := most_helpful(found):
        gain = tried(best.trial.scene, whole.trial.scene.measures, cause="appearance", action="")
        if not gain.helps or (gain.effect or 0) < MIN_GAIN * (best.row.effect or 0):
            return found
    return [*found, whole]


def most_helpful(found: list[Tried]) -> Tried | None:
    return max((one for one in found if one.row.helps), key=lambda one: one.row.effect or 0, default=None)
