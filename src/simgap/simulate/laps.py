"""Drives on the track as steering data sets, and those of the steering demo."""

import csv
import io
import zlib
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import msgspec

from simgap.errors import InputError
from simgap.images.effects import Effects
from simgap.run import cache_folder
from simgap.simulate.exports import Entry, Record
from simgap.simulate.folder import Written, fingerprint, write_frames
from simgap.simulate.scene import Condition, find_condition
from simgap.simulate.track import Drive, Look, Track


class Lap(msgspec.Struct, frozen=True):
    drive: Drive
    look: Look = Look()
    condition: Condition = Condition()


def write_laps(out: str | Path, laps: Mapping[str, Lap], frames: int) -> Written:
    """So many frames of each drive, as a scene of that name, with masks and a table of angles."""
    track = cache(Track)
    entries = [Entry(name, name, f"{number:06d}") for name in laps for number in range(frames)]

    def tables(records: Sequence[Record]) -> dict[str, bytes]:
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(["sequence", "scene", "frame", "image", "mask", "angle", "metres"])
        for entry in (record.entry for record in records):
            lap = laps[entry.scene]
            state = track(lap.look).state(lap.drive, int(entry.frame))
            names = [entry.sequence, entry.scene, entry.frame, entry.path("images"), entry.path("classes")]
            writer.writerow([*names, f"{state.angle:.6f}", f"{state.distance:.3f}"])
        return {"labels.csv": text.getvalue().encode()}

    return write_frames(
        out,
        entries,
        lambda entry: track((lap := laps[entry.scene]).look).frame(
            lap.drive, int(entry.frame), lap.condition
        ),
        (),
        {"laps": dict(laps)},
        tables=tables,
    )


def simulate_track(out: str | Path, frames: int, seed: int, conditions: Sequence[str]) -> Written:
    """Each condition has a drive of its own, so that conditions are independent samples."""
    if seed < 0:
        raise InputError(f"The seed is {seed}", "Give 0 or more.")
    laps = {
        name: Lap(Drive(seed << 32 | zlib.crc32(name.encode())), condition=find_condition(name))
        for name in conditions
    }
    return write_laps(out, laps, frames)


WEATHERED = Look(road=(0.32, 0.3, 0.27), ground=(0.3, 0.22, 0.12), centre_line=(1, 1, 1), scenery=1)
STOCK = Look(road=(0.08, 0.08, 0.085), ground=(0.55, 0.48, 0.33))
CAMERA = Condition(effects=Effects(blur=0.5, vignette=0.2, noise=0.015, jpeg=85))
ABOUT = (
    "This is a demo, and its “real” side is not real. It is a stand-in: a rendered track with pale asphalt, "
    "dry grass and a white centre line, seen through a camera with some blur and noise. DAVE-2 is trained on "
    "another drive there. The errors and the verdicts are measured. Planted:\n"
    "faithful: the simulation has the same surfaces, and a perfect camera.\n"
    "stock-assets: it has dark asphalt on pale sand, a yellow centre line and other trees."
)


class SteeringDemo(NamedTuple):
    training: Path
    real: Path
    sim: Path
    about: str = ABOUT


def steering_demo(folder: str | Path | None = None, frames: int = 300) -> SteeringDemo:
    """Write `training`, `real` and `sim` into the folder or the cache, unless they are there."""
    home = Path(folder) if folder else cache_folder() / "demo" / fingerprint("steering", frames)[:12]
    drives = {"faithful": (Drive(1), WEATHERED), "stock-assets": (Drive(2, start=140), STOCK)}
    parts = {
        "training": ({"training": Lap(Drive(0, pace=1.3), WEATHERED, CAMERA)}, 3 * frames),
        "real": ({name: Lap(drive, WEATHERED, CAMERA) for name, (drive, _) in drives.items()}, frames),
        "sim": ({name: Lap(drive, look) for name, (drive, look) in drives.items()}, frames),
    }
    training, real, sim = (write_laps(home / name, *part).folder for name, part in parts.items())
    return SteeringDemo(training, real, sim)
