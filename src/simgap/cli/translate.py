"""simgap translate"""

import shlex
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from simgap.cli.options import takes
from simgap.core.options import ReadingOptions, taken
from simgap.errors import InputError


@takes(ReadingOptions, "road_colours", "skip_bad_images", "device", "ray")
def translate(
    sim: Path,
    /,
    *,
    translator: Path | None = None,
    effect: Annotated[tuple[str, ...], Parameter(negative=())] = (),
    scene: Annotated[tuple[str, ...], Parameter(negative=())] = (),
    out: Path,
    at: Annotated[list[int] | None, Parameter(consume_multiple=True)] = None,
    classes: list[str] | None = None,
    **options: Any,
) -> None:
    """Write a simulated data set again, with translated frames and the same labels. A stopped run resumes.

    Parameters
    ----------
    sim
        The simulated data set.
    translator
        A folder from `simgap train` camera, cyclegan or pix2pix, one checkpoint, or a camera's TOML file.
    effect
        In place of a translator: a camera effect, such as noise=0.04 or colour=1.1,1,0.9. Repeatable.
    scene
        Apply the effects only to this scene, and copy the others. Repeatable.
    out
        A new or empty folder, or that of an earlier run. Several checkpoints each get a folder within it.
    at
        For a GAN's training folder: the checkpoints to use, in per cent of training. By default 10 50 90.
    classes
        For pix2pix from masks: a learned class and the simulation's names for it: 'car=van'. Repeatable.
    """
    from simgap.api.reading import read_each
    from simgap.data.regions import colour_rules
    from simgap.report.terminal import plain
    from simgap.translate.camera import parse_effects
    from simgap.translate.translating import translate

    if bool(translator) == bool(effect):
        raise InputError(
            "translate takes either a translator or effects", "Give one of --translator and --effect."
        )
    chosen = translator or parse_effects(effect)
    reading = taken(options, ReadingOptions)
    (dataset,) = read_each([sim], **reading)
    _, colours = colour_rules(options.pop("road_colours", ()), ["real", "sim"])
    written = translate(
        dataset, chosen, out, scenes=scene, at=at, classes=classes, road_colours=colours, **options
    )
    lines = list(dataset.notes)
    for one in written:
        there = f", {one.frames - one.made:,} needing no work" if one.made < one.frames else ""
        lines.append(
            f"{one.folder}: {one.frames:,} frames by {one.record.translator}{there} ({one.seconds:.0f} s)."
        )
    if skipped := written[0].skipped:
        lines.append(f"{skipped:,} frames with a missing or unreadable image were left out.")
    if trained_on := int(written[0].record.trained_on(dataset).sum()):
        lines.append(
            f"Training used {trained_on:,} of the frames or their neighbours, so compare leaves those out."
        )
    folders = shlex.join([str(sim), *(str(one.folder) for one in written)])
    variation = reading.get("variation")
    split = f" --variation {shlex.quote(variation)}" if variation else ""
    for line in [*lines, f"Next: simgap compare REAL {folders} --model MODEL{split}"]:
        print(plain(line))
