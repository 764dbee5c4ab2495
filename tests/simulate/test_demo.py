import msgspec
import numpy as np
import polars as pl
import pytest
from msgspec.structs import replace

from simgap.data.reading import read_labels
from simgap.images.effects import Effects
from simgap.images.files import read_rgb
from simgap.simulate.demo import SCENES, DemoScene, demo_data
from simgap.simulate.frames import Label
from simgap.simulate.standin import Labelling, StandIn


def test_the_stand_in_differs_by_what_was_planted_and_by_nothing_else(scene_file, tmp_path):
    scene, rule = str(scene_file()), Labelling(smallest=25, most_occluded=0.2, most_truncated=0.1)
    scenes = {
        "camera": DemoScene(scene, "day", 1, StandIn(Effects(blur=2)), "appearance", "a soft lens"),
        "labels": DemoScene(scene, "fog", 2, StandIn(labelling=rule), "labels", "hasty labels"),
    }
    demo = demo_data(tmp_path / "demo", scenes)
    real, sim = read_labels(demo.real), read_labels(demo.sim)
    for (name, stand_in), clean in zip(
        real.frames.select("scene", "image").rows(), sim.frames["image"], strict=True
    ):
        assert np.array_equal(read_rgb(stand_in), scenes[name].planted.camera.apply(read_rgb(clean)))
    side = pl.min_horizontal(pl.col("right") - pl.col("left"), pl.col("bottom") - pl.col("top"))
    easy = (side >= 25) & (pl.col("occlusion") <= 0.2) & (pl.col("truncation") <= 0.1)
    assert real.boxes.equals(sim.boxes.filter(easy | (pl.col("sequence") == "camera")))
    assert len(real.boxes) < len(sim.boxes)
    for words in ("not real", "stand-in", "a soft lens", "blur 2", "under 25 px", "20% hidden"):
        assert words in demo.about
    settings = msgspec.json.decode((demo.real / "simulation.json").read_bytes())["settings"]
    assert msgspec.convert(settings["scenes"], dict[str, DemoScene]) == scenes


def test_jitter_has_its_planted_size_and_stays_in_the_image():
    label, random = (
        Label("car", (0, 100, 200, 200), (0, 0, 0, 0), "0", 1, 1, 0, 0, 1, 1, ""),
        np.random.default_rng(0),
    )
    errors = (
        np.array([Labelling(jitter=0.05).draw(label, 400, 400, random).box for _ in range(2000)]) - label.box
    )
    assert errors[:, 1:].std(axis=0) == pytest.approx([5, 10, 5], rel=0.06)
    assert errors[:, 1:].mean(axis=0) == pytest.approx(0, abs=0.5)
    assert errors[:, 0].min() == 0


def test_each_demo_scene_plants_only_the_cause_that_it_names():
    by_cause = {one.cause: one.planted for one in SCENES.values()}
    assert by_cause["appearance"].labelling == Labelling()
    assert by_cause["labels"].camera == Effects()
    assert replace(by_cause[None].labelling, jitter=0) == Labelling()
