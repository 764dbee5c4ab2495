import shlex
from types import SimpleNamespace

import cv2
import numpy as np
import polars as pl
import pytest
import toy_street
from toy_street import detector, street, through, write

import simgap
from simgap.cli import main
from simgap.core.comparison import Scene
from simgap.core.scenes import SceneFrames
from simgap.errors import InputError
from simgap.images.effects import Effects
from simgap.images.files import read_rgb
from simgap.stats.gap import Measure, Sampling
from simgap.workflows.compare.experiments import run, swaps

FRAMES = 48
DARK = Effects(exposure=-2.5)


def experiments(real, sim, model=detector, **options):
    found = simgap.compare(real, sim, model=model, with_="experiments", pictures=False, **options).findings
    return [row for row in found.advice if row.cause == "appearance"], found


def helpful(rows):
    return [row.action.split(" (")[0].split(":")[0] for row in rows if row.helps]


@pytest.fixture(scope="module")
def sim(tmp_path_factory):
    return write(tmp_path_factory.mktemp("street") / "my sim", street(FRAMES))


@pytest.fixture
def no_camera(monkeypatch):
    """The fit takes most of the time, and has tests of its own."""
    monkeypatch.setattr(run, "fit_sides", lambda *_: Effects())


def test_a_dark_camera_is_named_and_its_command_closes_the_gap(sim, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    real = write(tmp_path / "real", street(FRAMES), through(DARK))
    rows, found = experiments(real, sim)
    # The real cars are darker too, but that is the sensor's doing and not the vehicles'.
    assert helpful(rows) == ["Give the simulated frames the real exposure and contrast"]
    assert found.advice[0] == rows[0] and found.gaps[0].gap > 0.3
    assert main(shlex.split(rows[0].command)[1:]) == 0
    after = simgap.compare(real, "my-sim-exposure", model=detector).findings.gaps[0]
    assert abs(after.gap) < 0.2 * found.gaps[0].gap


def test_each_scene_gets_its_own_effect_on_held_out_frames(tmp_path, monkeypatch):
    scenes, fitted, tried = ["day"] * 100 + ["Night"] * 40, [], []
    darken = through(DARK)
    sim = write(tmp_path / "sim", street(140), scenes=[name.lower() for name in scenes])
    real = write(
        tmp_path / "real", street(140), lambda *one: darken(*one) if one[2] >= 100 else one[0], scenes=scenes
    )

    def fit(_, side):
        fitted.extend(side.dataset.frames["frame"].gather(side.of("train")))
        return Effects(exposure=-2.5, vignette=0.2)

    def on(*parts, on=run.Trial.on):
        tried.extend((trial := on(*parts)).sim.frames["frame"])
        return trial

    monkeypatch.setattr(run, "fit_sides", fit)
    monkeypatch.setattr(run.Trial, "on", on)
    monkeypatch.chdir(sim)
    rows, found = experiments(real, ".")
    assert fitted and tried and not set(fitted) & set(tried)
    assert {row.scene for row in rows} == {"Night"} and not any("whole" in row.action for row in rows)
    assert any("in day" in note and "within the margin" in note for note in found.notes)
    assert main(shlex.split(rows[0].command)[1:]) == 0
    made, raw = (simgap.read(folder).frames["image"] for folder in (tmp_path / "sim-night-exposure", sim))
    assert np.array_equal(read_rgb(made[0]), read_rgb(raw[0]))
    assert np.array_equal(read_rgb(made[120]), DARK.apply(read_rgb(raw[120])))


def test_effects_that_matter_only_together_are_advised_together(sim, tmp_path, monkeypatch):
    camera = Effects(exposure=-1, saturation=0.7)
    monkeypatch.setattr(run, "fit_sides", lambda *_: camera)
    rows, _ = experiments(write(tmp_path / "real", street(FRAMES), through(camera)), sim)
    assert "whole fitted camera" in rows[0].action and rows[0].gap_after == pytest.approx(0, abs=1e-9)


def test_noise_is_tried_behind_the_compression_and_gets_no_credit_for_it(sim, tmp_path, monkeypatch):
    camera = Effects(noise=0.03, jpeg=1)
    monkeypatch.setattr(run, "fit_sides", lambda *_: camera)
    rows, _ = experiments(write(tmp_path / "real", street(FRAMES), through(camera)), sim, iou=0.8)
    (noise,) = (row for row in rows if "sensor noise" in row.action)
    assert rows[0].action.startswith("Compress") and rows[0].effect > 0.3
    assert noise.gap_before == pytest.approx(rows[0].gap_after) and noise.effect < 0.1
    assert "--effect=noise=0.03 --effect=jpeg=1" in noise.command


def pale_cars(image, boxes, number):
    toy_street.draw_car(image, boxes[number % 3], 20)
    return image


def red_bushes(image, boxes, number):
    image[10:30, 118:138] = 200, 60, 60
    return image


@pytest.mark.usefixtures("no_camera")
@pytest.mark.parametrize(("fault", "named"), [(pale_cars, "objects"), (red_bushes, "scenery")])
def test_swaps_tell_objects_from_scenery(sim, tmp_path, fault, named):
    rows, _ = experiments(write(tmp_path / "real", street(FRAMES), fault), sim, metric="f1")
    assert helpful(rows) == [f"Work on the {named}"]
    assert rows[0].effect == pytest.approx(rows[0].gap_before) and rows[0].effect > 0.1
    assert rows[1].effect == pytest.approx(0, abs=1e-9)


@pytest.mark.usefixtures("no_camera")
def test_how_boxes_are_drawn_is_not_blamed_on_the_objects(sim, tmp_path):
    real = write(tmp_path / "real", street(FRAMES))
    table = pl.read_csv(real / "labels.csv")
    table.with_columns(pl.col("right") + 8, pl.col("bottom") + 4).write_csv(real / "labels.csv")
    rows, found = experiments(real, sim, iou=0.75)
    assert found.gaps[0].gap > 0.5 and len(rows) == 2
    assert [row.effect for row in rows] == pytest.approx([0, 0])


@pytest.mark.usefixtures("no_camera")
def test_a_model_that_fails_at_seams_gets_no_advice_from_them(sim, tmp_path):
    def marked(image, boxes, number):
        image[..., 2] |= 1
        return pale_cars(image, boxes, number) | np.array([0, 0, 1], np.uint8)

    def unmarked(image, *_):
        return image & np.array([255, 255, 254], np.uint8)

    def touchy(images):
        for image in images:
            yield ([], [], []) if np.ptp(image[..., 2] & 1) else next(detector([image]))

    real, sim = (write(tmp_path / one.__name__, street(FRAMES), one) for one in (marked, unmarked))
    rows, found = experiments(real, sim, touchy)
    assert "None of them closes the gap" in found.notes[0]
    assert len(rows) == 2 and not helpful(rows)
    assert "seams moved the score by -0.8" in rows[0].action


@pytest.mark.parametrize("seams", [(0, 0), (0.1, 0.1), (0.2, 0), (0, 0.05)])
def test_the_interval_of_a_swap_covers_the_effect_whatever_the_seams_cost(seams):
    random, frames, effect, covered = np.random.default_rng(0), 60, 0.2, []
    layout = SceneFrames("all", np.arange(frames), np.arange(frames), Sampling(np.zeros(frames, int)))
    for _ in range(100):
        hard, *own = random.random((3, frames, 3))
        real, sim = (Measure.mean((hard < rate).mean(1)) for rate in (0.5, 0.9))
        real_objects, real_background = (
            Measure.mean(((hard < rate) & (luck > seam)).mean(1))
            for rate, luck, seam in zip((0.9 - effect, 0.5 + effect), own, seams, strict=True)
        )
        scene = Scene(("sim", "model", "all"), layout, None, None, None, 0.05)
        scene.__dict__["measures"] = real, sim
        row = swaps._row(SimpleNamespace(scene=scene), "", sim - real_objects, real_background - real)
        covered.append(row.low <= effect <= row.high)
    assert np.mean(covered) >= 0.93


@pytest.mark.usefixtures("no_camera")
@pytest.mark.parametrize(
    ("frames", "seed", "options", "reason"),
    [
        (FRAMES, 1, {"paired": False}, "the frames are not paired"),
        (FRAMES, 1, {"paired": True}, "do not stand in the same places"),
        (8, 1, {"paired": False}, "they take 20 labelled frames"),
    ],
)
def test_what_was_not_tried_is_said(sim, tmp_path, frames, seed, options, reason):
    rows, found = experiments(write(tmp_path / "real", street(frames, seed), pale_cars), sim, **options)
    assert not rows and any(reason in note for note in found.notes)


@pytest.mark.usefixtures("no_camera")
def test_experiments_follow_a_plan(tmp_path):
    real, sim = write(tmp_path / "real", street(90), pale_cars), write(tmp_path / "sim", street(90))
    plan = simgap.plan(real, labels=45, model=detector, metric="frame-ap")
    rows, found = experiments(real, sim, plan=plan, metric="frame-ap")
    assert found.inputs[0].labelled_frames == 45 and helpful(rows) == ["Work on the objects"]
    assert rows[0].effect == pytest.approx(1 / 3, abs=0.02)


def test_experiments_need_a_model_that_runs(sim):
    with pytest.raises(InputError, match="Add --model"):
        simgap.compare(sim, sim, with_="experiments")


def test_the_camera_is_tried_for_steering_too(tmp_path, monkeypatch):
    """The angle is in the brightness of a patch, so a darker camera makes the model's error larger."""
    monkeypatch.setattr(run, "fit_sides", lambda *_: Effects(exposure=-1, blur=0.9))
    for seed, (name, camera) in enumerate({"real": Effects(exposure=-1), "sim": Effects()}.items()):
        (tmp_path / name).mkdir()
        random = np.random.default_rng(seed)
        angles = random.uniform(-0.5, 0.5, FRAMES)
        for number, angle in enumerate(angles):
            image = toy_street.background(random)
            image[:24, :24] = 128 + 100 * angle
            cv2.imwrite(str(tmp_path / name / f"{number}.png"), camera.apply(image))
        images = [f"{number}.png" for number in range(FRAMES)]
        table = pl.DataFrame({"frame": range(FRAMES), "image": images, "angle": angles})
        table.write_csv(tmp_path / name / "labels.csv")

    def steer(images):
        return [(image[:12, :12].mean() - 128) / 100 for image in images]

    rows, found = experiments(tmp_path / "real", tmp_path / "sim", steer, paired=False)
    assert found.gaps[0].gap < -0.3
    assert helpful(rows) == ["Give the simulated frames the real exposure and contrast"]
    assert rows[0].effect > 0.8 * abs(rows[0].gap_before)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "either a translator or effects"),
        (["--effect", "nois=0.1"], "unknown field `nois`"),
        (["--effect", "noise=4"], "<= 1"),
        (["--effect", "noise=0,04"], "noise"),
        (["--effect", "noise=nan"], "noise"),
        (["--effect", "blur=1", "--effect", "blur=2"], "given twice"),
        (["--effect", "blur=1", "--scene", "night"], "no scene night"),
    ],
)
def test_a_wrong_effect_is_named(sim, tmp_path, capsys, words, message):
    assert main(["translate", str(sim), "--out", str(tmp_path / "out"), *words]) == 2
    assert message in " ".join(capsys.readouterr().err.split()) and not (tmp_path / "out").exists()
