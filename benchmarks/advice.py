"""Does the first advice name a planted fault, and how much of the gap goes when it is followed?

    python benchmarks/advice.py FOLDER [--seeds 7 8 9] [--only noise blur]

FOLDER keeps the renders and the detector. Seeds 0 to 6 were used for tuning.

Each of eight faults is planted at three strengths in rendered frames, which `small_detector` then sees. No
command changes vehicles or scenery, so there the script changes the simulator and tests only the naming.
"""

import argparse
import contextlib
import io
import pickle
import shlex
import tempfile
from dataclasses import replace as changed
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import small_detector
import torch
from msgspec.structs import replace

import simgap
from simgap.cli import main
from simgap.images.effects import Effects
from simgap.images.light import decode
from simgap.simulate import Simulator, read_scene
from simgap.simulate.bodies import PAINT
from simgap.simulate.detail import simplified
from simgap.simulate.exports import Entry, Record, table
from simgap.simulate.frames import labels_of, take
from simgap.simulate.render.mesh import Placed, pose
from simgap.simulate.render.picture import look
from simgap.simulate.shapes import box
from simgap.simulate.standin import Labelling, StandIn
from simgap.simulate.styles import PAINTS

FRAMES, TRAINING_FRAMES, TRAINING_SEED = 120, 500, 99
SCENE = """
[camera]
position = [-9, -6, 2.6]
look_at = [10, 0, 0.6]
width = 256
height = 96
field_of_view = 62
samples = 2
[traffic]
count = [5, 11]
ratio = { car = 1 }
reach = 44
[[roads]]
points = [[-40, 0], [0, 0], [120, 0]]
lanes = [2, 1]
pavement = 3
buildings = true
"""
# Each fault's three strengths, and the words in the advice that name it.
FAULTS = {
    "noise": ((0.25, 0.35, 0.5), ["sensor noise"]),
    "blur": ((1.2, 1.6, 2), ["Blur the"]),
    "exposure": ((-1.5, 1.5, -2.5), ["real exposure"]),
    "vehicle-models": ((1.1, 1.2, 1.3), ["Work on the objects"]),
    "clutter": ((160, 200, 240), ["Work on the scenery"]),
    "box-style": (("tight", "loose", "shifted"), ["boxes are drawn", "boxes are shifted"]),
    "size-limit": ((12, 14, 16), ["labels skip objects"]),
    "occlusion-mix": ((0.1, 0.15, 0.2), ["hidden"]),
}
# How far a box's first and second corner move, as shares of its size.
STYLES = {"tight": [[0.12], [-0.12]], "loose": [[-0.17], [0.17]], "shifted": [[0.15], [0.15]]}
CRATE = box((-0.45, 0.45), (-0.35, 0.35), (0, 0.74), PAINT)
coarse = cache(simplified)


def variant(shot, fault, strength, random):
    if fault == "vehicle-models":
        meshes = (changed(one.placed, mesh=coarse(one.placed.mesh, strength)) for one in shot.actors)
        return shot._replace(
            actors=[one._replace(placed=new) for one, new in zip(shot.actors, meshes, strict=True)]
        )
    if fault == "clutter":
        # Litter on the road, and crates along the far pavement. Neither hides a vehicle.
        litter = random.uniform((-3, -8, -0.66), (35, 6, -0.66), (strength, 3))
        crates = random.uniform((0, 6, 0), (45, 8, 2), (strength, 3))
        paints = decode(random.choice(list(PAINTS), 2 * strength))
        things = zip([*litter, *crates], paints.tolist(), strict=True)
        clutter = [Placed(CRATE, pose(place, random.uniform(0, 2)), tuple(paint)) for place, paint in things]
        return shot._replace(scenery=[*shot.scenery, *clutter])
    if fault == "occlusion-mix":
        labels = labels_of(shot, shot.instances(look(shot.world(), shot.camera)))
        # Only this share of the hidden vehicles stays.
        kept = [one for one in labels if one.occlusion <= 0.1 or random.random() < strength]
        return shot._replace(actors=[shot.actors[one.instance - 1] for one in kept])
    return shot


def rendered(home, seed, fault=None, strength=None, draw=0, frames=FRAMES):
    path = home / f"{seed}-{fault}-{strength}-{draw}.pickle"
    if not path.exists():
        (home / "scene.toml").write_text(SCENE)
        simulator, random = (
            Simulator(read_scene(home / "scene.toml"), seed=seed),
            np.random.default_rng([seed, draw]),
        )
        shots = (variant(simulator.shot(number), fault, strength, random) for number in range(frames))
        path.write_bytes(pickle.dumps([take(shot, random) for shot in shots]))
    return pickle.loads(path.read_bytes())


def model(home):
    if not (path := home / "detector.pt").exists():
        frames = rendered(home, TRAINING_SEED, frames=TRAINING_FRAMES)
        boxes = [[label.box for label in one.labels] for one in frames]
        torch.save(small_detector.train([one.image for one in frames], boxes), path)
    return small_detector.detector(torch.load(path))


def write(folder, frames):
    (folder / "images").mkdir(parents=True)
    records = []
    for number, frame in enumerate(frames):
        entry = Entry("", "", f"{number:06d}")
        cv2.imwrite(str(folder / entry.path("images")), frame.image[..., ::-1])
        records.append(Record(entry, *frame.image.shape[1::-1], 0, frame.labels))
    (folder / "labels.csv").write_bytes(table(records, "visible"))
    return folder


def redrawn(frame, style):
    def draw(label):
        corners = np.reshape(label.box, (2, 2))
        step = np.array(STYLES[style]) * (corners[1] - corners[0])
        return replace(
            label, box=tuple(np.clip(corners + step, 0, frame.image.shape[1::-1]).round(1).ravel().tolist())
        )

    return frame._replace(labels=[draw(label) for label in frame.labels])


def sides(home, work, seed, fault, strength):
    """Every real side also has faint noise, light compression and box edges that are off by 2%."""
    real = rendered(home, seed, fault, strength) if fault == "clutter" else rendered(home, seed)
    sim = rendered(home, seed, fault, strength) if fault == "vehicle-models" else rendered(home, seed)
    if fault == "occlusion-mix":
        sim = rendered(home, seed + 10, fault, strength)
    camera = Effects(**{"noise": 0.01, "jpeg": 95} | ({fault: strength} if hasattr(Effects, fault) else {}))
    planted = StandIn(camera, Labelling(smallest=strength if fault == "size-limit" else 0, jitter=0.02))
    random = np.random.default_rng(seed)
    real = [planted.apply(frame, random) for frame in real]
    if fault == "box-style":
        real = [redrawn(frame, strength) for frame in real]
    return write(work / "real", real), write(work / "sim", sim)


def followed(home, work, seed, fault, strength, row):
    """The simulated data set and the options, after doing what the row says."""
    if row.options:
        return work / "sim", row.options
    if row.command:
        words = shlex.split(row.command)[1:]
        with contextlib.chdir(work), contextlib.redirect_stdout(io.StringIO()):
            assert main(words) == 0
        return work / words[-1].removeprefix("--out="), {}
    # The engineer puts the real bodies in, or clutter of their own. Work on the wrong part changes nothing.
    if FAULTS[fault][1][0] not in row.action:
        return work / "sim", {}
    frames = rendered(home, seed, fault, strength, draw=1) if fault == "clutter" else rendered(home, seed)
    return write(work / "mended", frames), {}


def case(home, detect, seed, fault, strength):
    with tempfile.TemporaryDirectory() as folder:
        real, sim = sides(home, work := Path(folder), seed, fault, strength)
        try:
            found = simgap.compare(real, sim, model=detect, with_="experiments", pictures=False).findings
        except simgap.InputError as error:
            print(f"{fault} {strength}, seed {seed}: no advice, as compare stopped. {error}")
            return False, 0
        before = after = found.checks[0].gap
        first = next((row for row in found.advice if row.helps), None)
        if first:
            sim, options = followed(home, work, seed, fault, strength, first)
            again = simgap.compare(real, sim, model=detect, pictures=False, explain=False, **options)
            after = again.findings.checks[0].gap
    named = bool(first) and any(words in first.action for words in FAULTS[fault][1])
    removed = 1 - abs(after / before) if after is not None else 0
    print(
        f"{fault} {strength}, seed {seed}: gap {before:+.3f}, {removed:.0%} removed, named {named}",
        flush=True,
    )
    for row in found.advice[:3]:
        print(f"    {row.effect:+.3f} ({row.low:+.3f} to {row.high:+.3f}) {row.action}")
    return named, removed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[7, 8, 9])
    parser.add_argument("--only", nargs="+", choices=FAULTS, default=list(FAULTS))
    given = parser.parse_args()
    home = given.folder.absolute()
    home.mkdir(parents=True, exist_ok=True)
    detect = model(home)
    cases = [(seed, fault, FAULTS[fault][0][(seed - 1) % 3]) for fault in given.only for seed in given.seeds]
    named, removed = np.array([case(home, detect, *one) for one in cases]).T
    print(f"Named in {named.sum():.0f} of {len(cases)}. At least 70% removed in {(removed >= 0.7).sum()}.")
    print(f"Removed: median {np.median(removed):.0%}, mean {removed.mean():.0%}, least {removed.min():.0%}.")
