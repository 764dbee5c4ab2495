"""The demo's two data sets: clean frames, and a stand-in for reality made from them."""

from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from simgap.images.effects import Effects
from simgap.runtime import Resident, cache_folder, check_shared
from simgap.simulate.exports import Entry
from simgap.simulate.folder import MANIFEST, fingerprint, read_frame, write_frames
from simgap.simulate.frames import Frame
from simgap.simulate.scene import Scene, read_scene
from simgap.simulate.simulator import VEHICLE_CLASSES, Simulator
from simgap.simulate.standin import Labelling, StandIn

MODEL = "facebook/detr-resnet-50"
CLASSES = {"vehicle": list(VEHICLE_CLASSES)}
# Small frames are quick to render and to run. DETR would enlarge them to 1333 pixels across, at eight times
# the cost, and it fails on inputs under about 250 pixels high.
SIZE, IMAGE_SIZE = (384, 216), 480
SAMPLES = 3  # Few will do, since both sides show the same rendering.
# Changes to each place's camera and traffic, which keep its vehicles large enough in so small a frame.
CLOSE_UPS: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "crossing": ({"field_of_view": 40}, {"count": (5, 8), "reach": 42}),
    "highway": ({"field_of_view": 27, "look_at": (0, 41, 0)}, {"count": (7, 11), "reach": 62, "gap": 4}),
}


class DemoScene(msgspec.Struct, frozen=True):
    place: str
    condition: str
    frames: int
    planted: StandIn
    cause: str | None  # What an explanation of its gap should name: "labels", "appearance", or nothing.
    summary: str


# With fewer frames, verdicts and causes would depend on the seed. benchmarks/demo.py checks them.
SCENES = {
    "crossing-day": DemoScene(
        "crossing",
        "day",
        100,
        StandIn(Effects(noise=0.01, jpeg=92), Labelling(jitter=0.02)),
        None,
        "a good camera and careful labels",
    ),
    "crossing-night": DemoScene(
        "crossing",
        "night",
        28,
        StandIn(Effects(blur=1.1, vignette=0.4, exposure=-0.8, noise=0.07, colour=(0.9, 1, 1.15), jpeg=35)),
        "appearance",
        "a poor camera",
    ),
    "highway-rain": DemoScene(
        "highway",
        "day-rain",
        48,
        StandIn(labelling=Labelling(smallest=36, most_occluded=0.3, most_truncated=0.3, jitter=0.02)),
        "labels",
        "labels that skip small and partly hidden vehicles",
    ),
}


class DemoData(NamedTuple):
    real: Path
    sim: Path
    about: str


def demo_folder(folder: str | Path | None, scenes: dict[str, DemoScene] = SCENES, *, seed: int = 0) -> Path:
    return Path(folder).expanduser() if folder else cache_folder() / "demo" / fingerprint(scenes, seed)[:12]


def demo_data(
    folder: str | Path | None = None, scenes: dict[str, DemoScene] = SCENES, *, seed: int = 0
) -> DemoData:
    """Write `stand-in` and `sim` into the folder, or by default into the cache, unless they are there."""
    home = demo_folder(folder, scenes, seed=seed)
    places = {one.place: _close_up(one.place) for one in scenes.values()}
    entries = [
        Entry(name, name, f"{number:06d}") for name, one in scenes.items() for number in range(one.frames)
    ]
    simulators = {name: Resident(partial(Simulator, place, seed=seed)) for name, place in places.items()}

    def clean(entry: Entry) -> Frame:
        return simulators[scenes[entry.scene].place]().frame(int(entry.frame), scenes[entry.scene].condition)

    settings: dict[str, object] = {"scenes": scenes, "places": places, "seed": seed}
    sim = write_frames(home / "sim", entries, clean, VEHICLE_CLASSES, settings)
    records = {record.entry: (number, record) for number, record in enumerate(sim.records)}

    def stand_in(entry: Entry) -> Frame:
        check_shared(home / "sim" / MANIFEST)
        number, record = records[entry]
        return scenes[entry.scene].planted.apply(
            read_frame(home / "sim", record), np.random.default_rng([seed, number])
        )

    settings |= {"stand-in": True}
    real = write_frames(
        home / "stand-in", entries, stand_in, VEHICLE_CLASSES, settings, description="Making the stand-in"
    )
    return DemoData(real.folder, sim.folder, _about(scenes))


def _close_up(place: str) -> Scene:
    scene = read_scene(place)
    view, traffic = CLOSE_UPS.get(place, ({}, {}))
    camera = replace(scene.camera, width=SIZE[0], height=SIZE[1], samples=SAMPLES, **view)
    return replace(scene, camera=camera, traffic=replace(scene.traffic, **traffic))


def _about(scenes: dict[str, DemoScene]) -> str:
    introduction = (
        "This is a demo, and its “real” side is not real. It is a stand-in: the same rendered frames, "
        "with differences planted in them. The detector, its scores and the verdicts are measured.\nPlanted:"
    )
    planted = [f"• {name}: {one.summary}. {one.planted.describe()}" for name, one in scenes.items()]
    return "\n".join([introduction, *planted])
