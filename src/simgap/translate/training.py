"""Train CycleGAN or pix2pix on data sets, holding out whole blocks."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
import xxhash

from simgap.core.dataset import Dataset
from simgap.core.options import ClassMap
from simgap.data.outside import check_outside
from simgap.data.pairing import pair
from simgap.errors import InputError
from simgap.runtime import digest
from simgap.runtime.devices import choose_device
from simgap.runtime.training import Fitted, Schedule, check_rate, fit
from simgap.runtime.training_folder import TrainingFolder, check_out
from simgap.translate.checkpoints import Config
from simgap.translate.examples import Pixels, on_disk, resized, scaled
from simgap.translate.frames import Side, scales, usable_rows
from simgap.translate.learners import CycleGan, Pix2Pix
from simgap.translate.masks import training_masks
from simgap.translate.presets import PRESETS, Kind, Preset
from simgap.translate.settings import Settings
from simgap.translate.training_frames import (
    HELD_OUT,
    TRAIN,
    Parts,
    TrainingFrames,
    split_alone,
    split_sides,
    training_digests,
)

MAX_HEIGHT = 4320


@dataclass(frozen=True)
class Trained:
    folder: Path
    preset: Preset
    fitted: Fitted
    # For "real", and for "sim" where its frames are used: the frames trained on and held out.
    frames: dict[str, tuple[int, int]]


def train_cyclegan(real: Dataset, sim: Dataset, out: str | Path, settings: Settings | None = None) -> Trained:
    """Write a checkpoint for each epoch into `out`, or go on with the run that it holds."""
    settings = settings or Settings()
    check_outside(out, real.path, sim.path)
    check_out(out)
    target, source = (
        Side(dataset, parts, usable_rows(dataset, settings.skip_bad_images))
        for dataset, parts in zip((real, sim), _split(real, sim, settings), strict=True)
    )
    return _train("cyclegan", target, source, out, settings)


def train_pix2pix(
    real: Dataset,
    sim: Dataset | None,
    out: str | Path,
    settings: Settings | None = None,
    *,
    masks: bool = False,
    classes: ClassMap | None = None,
    road_colours: str | None = None,
) -> Trained:
    """From the real frames' masks, or given `sim` and nothing about masks, from the paired frames."""
    settings = settings or Settings()
    check_outside(out, real.path, sim.path if sim else None)
    check_out(out)
    rows = usable_rows(real, settings.skip_bad_images)
    if sim is None or masks or classes or road_colours:
        found = training_masks(real, classes, road_colours)
        parts = (
            _split(real, sim, settings)[0]
            if sim
            else split_alone(real.frames, settings.hold_out, settings.seed)
        )
        target = Side(real, parts, rows[[found.paths[row] is not None for row in rows]])
        return _train("pix2pix", target, replace(target, masks=found), out, settings)
    pairing = pair(real, sim, settings.paired, {})
    if pairing.pairs is None:
        problem = f"pix2pix needs paired frames. {pairing.reason.rstrip('.')}"
        raise InputError(problem, "Otherwise use --masks, or train cyclegan.")
    paired_rows = pairing.pairs.select("real", "sim").to_numpy()
    paired_rows = paired_rows[
        np.isin(paired_rows[:, 0], rows)
        & np.isin(paired_rows[:, 1], usable_rows(sim, settings.skip_bad_images))
    ]
    sides = zip((real, sim), _split(real, sim, settings), paired_rows.T, strict=True)
    target, source = (Side(*given) for given in sides)
    return _train("pix2pix", target, source, out, settings)


def _split(real: Dataset, sim: Dataset, settings: Settings) -> tuple[Parts, Parts]:
    return split_sides(real, sim, hold_out=settings.hold_out, seed=settings.seed, paired=settings.paired)


def _preset(kind: Kind, settings: Settings, device: torch.device) -> Preset:
    name = settings.preset or ("published" if device.type == "cuda" else "small")
    if (kind, name) not in PRESETS:
        raise InputError(f"There is no preset {name!r}", "Choose published or small.")
    preset = PRESETS[kind, name]
    epochs = preset.epochs if settings.epochs is None else settings.epochs
    rate = preset.rate if settings.rate is None else settings.rate
    check_rate(rate)
    if settings.height is not None and not preset.shortest <= settings.height <= MAX_HEIGHT:
        raise InputError(
            f"The height is {settings.height}", f"Give {preset.shortest} to {MAX_HEIGHT} pixels."
        )
    return replace(preset, epochs=epochs, rate=rate)


def _decode(kind: Kind, real: Side, sim: Side, factors: tuple[float, float]) -> list[list[Pixels]]:
    """The targets and the inputs. Those of the samples come last."""
    rows = [side.of(TRAIN) + side.shown() for side in (real, sim)]
    try:
        targets = on_disk(scaled(frame, factors[0]) for frame in real.pixels(rows[0]))
        inputs = on_disk(
            resized(frame, *targets[at].shape[:2]) if kind == "pix2pix" else scaled(frame, factors[1])
            for at, frame in enumerate(sim.pixels(rows[1]))
        )
    except OSError as error:
        remedy = "Free some space, set TMPDIR to a larger disk, or lower --height."
        problem = f"the decoded frames cannot be kept ({error.strerror})"
        raise InputError(problem, remedy, tempfile.gettempdir()) from error
    return [targets, inputs]


def _train(kind: Kind, real: Side, sim: Side, out: str | Path, settings: Settings) -> Trained:
    device = choose_device(settings.device)
    preset = _preset(kind, settings, device)
    schedule = Schedule(
        epochs=preset.epochs,
        batch=settings.batch,
        patience=None,
        minutes=settings.minutes,
        seed=settings.seed,
    )
    used = {"real": real} if sim.masks else {"real": real, "sim": sim}
    factors = scales(real, sim, preset.shortest, settings.height)
    digests = [training_digests(side.dataset, side.parts) for side in used.values()]
    config = Config(
        kind=kind,
        preset=preset.name,
        scale=factors[1],
        mask_classes=list(sim.masks.classes.items()) if sim.masks else None,
        training_frames=TrainingFrames(real=digests[0], sim=frozenset().union(*digests[1:])),
    )
    targets, inputs = _decode(kind, real, sim, factors)
    content = [xxhash.xxh3_64_hexdigest(frame.data) for frame in (*targets, *inputs)]
    run: dict[str, object] = {"model": kind, "preset": preset.name, "classes": config.mask_classes}
    run |= {"data": digest(content, [*map(sorted, digests)]), "scale": config.scale, "rate": preset.rate}
    folder = TrainingFolder(out, {**run, "batch": schedule.batch, "seed": schedule.seed})
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(schedule.seed)
        learner = (CycleGan if kind == "cyclegan" else Pix2Pix)(config, preset, targets, inputs, device)
    frames = {name: (len(side.of(TRAIN)), len(side.of(HELD_OUT))) for name, side in used.items()}
    return Trained(folder.path, preset, fit(learner, folder, schedule), frames)
