import subprocess
import sys
import tomllib
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from manual import examples
from msgspec.structs import replace
from PIL import Image
from scipy import ndimage
from toy_street import POOR, background, street, through, write

import simgap
from simgap import InputError
from simgap.cli import main
from simgap.images.effects import Effects
from simgap.images.files import read_rgb
from simgap.runtime import file_digest
from simgap.simulate.scene import read_scene
from simgap.translate import open_translator, train_camera
from simgap.translate.camera import Camera, as_toml, read_camera
from simgap.translate.camera_fit import fit_camera
from simgap.translate.camera_jpeg import jpeg_quality


def frames(seed, count=24):
    random = np.random.default_rng(seed)
    return [background(random, 96, 160) for _ in range(count)]


def levels_apart(first, second, images):
    one, other = (replace(camera, noise=0, jpeg=None) for camera in (first, second))
    return np.sqrt(np.mean([(one.apply(image) - other.apply(image).astype(float)) ** 2 for image in images]))


def assert_found(truth, real, sim):
    found = fit_camera([truth.apply(image, seed=500 + at) for at, image in enumerate(real)], sim)
    assert levels_apart(found, truth, sim[:4]) < 0.3 * levels_apart(Effects(), truth, sim[:4])
    assert found.blur == pytest.approx(truth.blur, abs=0.2)
    # A flatter tone curve needs more noise for the same grain.
    grain = [
        replace(one, vignette=0, jpeg=None).apply(np.full((96, 96, 3), 100, np.uint8)).std((0, 1))
        for one in (found, truth)
    ]
    assert grain[0] == pytest.approx(grain[1], rel=0.25)
    assert found.jpeg == truth.jpeg


@pytest.mark.parametrize(
    "truth",
    [
        Effects(exposure=-1, vignette=0.5, colour=(1.2, 1, 0.8), blur=1.3, noise=0.05, jpeg=55),
        Effects(haze=0.08, exposure=0.6, contrast=1.5, saturation=0.5, blur=0.7, noise=0.035),
    ],
)
def test_a_planted_camera_is_found_from_other_frames(truth):
    assert_found(truth, frames(0), frames(1))


def test_a_camera_planted_in_kitti_is_found(data):
    images = [read_rgb(path)[:, 300:940] for path in simgap.read(data / "kitti-object").frames["image"][:48]]
    assert_found(
        Effects(exposure=-1.2, contrast=0.8, blur=1.5, noise=0.04, jpeg=60), images[::2], images[1::2]
    )


def test_equal_frames_call_for_no_effect():
    assert fit_camera(frames(0, 6), frames(0, 6)) == Effects()


@pytest.mark.parametrize("level", [0, 255])
def test_blank_frames_give_a_camera_that_works(level):
    blank, drawn = [np.full((40, 40, 3), level, np.uint8)] * 4, frames(0, 4)
    assert abs(fit_camera(blank, drawn).apply(drawn[0]).mean() - level) < abs(drawn[0].mean() - level)
    assert fit_camera(drawn, blank).apply(blank[0]).shape == blank[0].shape


@pytest.mark.parametrize("quality", [None, 12, 40, 75, 90])
def test_the_quality_is_the_one_that_pillow_saved_with(quality, tmp_path):
    images = [Effects(noise=0.03).apply(image) for image in frames(0, 8)]
    for at, image in enumerate(images if quality else ()):
        Image.fromarray(image).save(tmp_path / "frame.jpg", quality=quality)
        images[at] = read_rgb(tmp_path / "frame.jpg")
    assert jpeg_quality(images) == quality


def test_the_formulas_in_the_file_give_the_same_picture():
    camera = Effects(
        haze=0.03,
        blur=1.2,
        bloom=1,
        vignette=0.4,
        exposure=0.3,
        colour=(1.1, 1, 0.8),
        saturation=0.7,
        contrast=1.3,
    )
    image = frames(3, 1)[0]
    values = tomllib.loads(as_toml(Camera(effects=camera), 96))["effects"]
    assert list(values) == [
        "haze",
        "blur",
        "bloom",
        "vignette",
        "exposure",
        "colour",
        "saturation",
        "contrast",
    ]

    def blurred(light, sigma):
        return ndimage.gaussian_filter(light, (sigma, sigma, 0), mode="mirror")

    light = np.where(image <= 10, image / 255 / 12.92, ((image / 255 + 0.055) / 1.055) ** 2.4)
    light = blurred(light + values["haze"] * (0.7 - light), values["blur"])
    light += values["bloom"] * np.mean(
        [blurred((light - 0.7).clip(0), 96 * share) for share in (0.006, 0.02, 0.06)], 0
    )
    radius = np.hypot(*(np.indices((96, 160)) - np.reshape([47.5, 79.5], (2, 1, 1)))) / np.hypot(47.5, 79.5)
    light *= (1 - values["vignette"] * radius[..., None] ** 2) * 2 ** values["exposure"] * values["colour"]
    grey = light @ [[0.2126], [0.7152], [0.0722]]
    light = (0.18 * ((grey + values["saturation"] * (light - grey)) / 0.18) ** values["contrast"]).clip(0, 1)
    stored = 255 * np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    assert np.abs(stored - camera.apply(image)).max() < 1.5


@given(
    name=st.text(st.characters(codec="utf-8")),
    exposure=st.floats(-20, 20),
    jpeg=st.none() | st.integers(1, 100),
)
def test_any_scene_name_survives_the_file(tmp_path_factory, name, exposure, jpeg):
    camera = Camera(fit_seconds=1.5, effects=Effects(exposure=exposure), scenes={name: Effects(jpeg=jpeg)})
    path = tmp_path_factory.getbasetemp() / "any.toml"
    path.write_bytes(as_toml(camera, 100).encode())
    assert read_camera(path) == camera


@pytest.fixture(scope="module")
def sides(tmp_path_factory):
    """Unrelated frames. Only at night is the real camera poor."""
    home, scenes = tmp_path_factory.mktemp("sides"), ["day"] * 40 + ["night"] * 40

    def camera(image, boxes, number):
        return through(POOR)(image, boxes, number) if number >= 40 else image

    return write(home / "real", street(80, 1), camera, scenes=scenes), write(
        home / "sim", street(80, 2), scenes=scenes
    )


@pytest.fixture(scope="module")
def fitted(sides, tmp_path_factory):
    return train_camera(*sides, tmp_path_factory.mktemp("fit"))


def test_each_scene_gets_its_own_camera(fitted):
    scenes = read_camera(fitted.folder / "camera.toml").scenes
    assert levels_apart(scenes["day"], Effects(), frames(0, 2)) < 8
    assert (
        levels_apart(scenes["night"], POOR, frames(0, 2))
        < 8
        < levels_apart(Effects(), POOR, frames(0, 2)) / 4
    )
    night = next(fit for fit in fitted.fits if fit.scene == "night")
    assert all(after < before / 3 for before, after in night.differences.values())


def test_whole_stretches_are_held_out_and_recorded(sides, fitted):
    seen = open_translator(fitted.folder).training_frames
    for side, digests in zip(sides, (seen.real, seen.sim), strict=True):
        used = np.array([file_digest(path) in digests for path in sorted(side.glob("images/*"))])
        assert used.sum() == 40 and (used.reshape(20, 4).std(1) == 0).all()


def test_held_out_frames_have_no_say(sides, fitted, tmp_path):
    seen, paths = open_translator(fitted.folder).training_frames, sorted(sides[0].glob("images/*"))
    spoilt = [read_rgb(path) // (1 if file_digest(path) in seen.real else 4) for path in paths]
    real = write(
        tmp_path / "real", street(80, 1), lambda _, __, at: spoilt[at], scenes=["day"] * 40 + ["night"] * 40
    )
    again = train_camera(real, sides[1], tmp_path / "fit")
    assert [fit.effects for fit in again.fits] == [fit.effects for fit in fitted.fits]


def test_a_frame_always_gets_the_same_noise_and_another_frame_other_noise(fitted):
    develop, grey = open_translator(fitted.folder).scenes["night"].loaded, np.full((40, 40, 3), 128, np.uint8)
    other = grey.copy()
    other[0, 0] = 0
    assert np.array_equal(develop(grey), develop(grey.copy()))
    assert np.mean(develop(grey)[20:] != develop(other)[20:]) > 0.5


def test_larger_real_frames_are_judged_at_the_simulated_size(tmp_path):
    def large(image, *_):
        return Effects(blur=3).apply(cv2.resize(image, None, fx=3, fy=3, interpolation=cv2.INTER_NEAREST))

    real, sim = write(tmp_path / "real", street(12, 1), large, False), write(tmp_path / "sim", street(12, 2))
    assert train_camera(real, sim, tmp_path / "fit", hold_out=0).fits[0].effects.blur == pytest.approx(
        1.05, abs=0.25
    )


def test_the_command_needs_no_pytorch_and_no_labels(tmp_path):
    (
        write(tmp_path / "real", street(60, 1), through(POOR), False),
        write(tmp_path / "sim", street(60, 2), labels=False),
    )
    code = (
        "import sys; sys.modules['torch'] = None; from simgap.cli import main; sys.exit(main(sys.argv[1:]))"
    )
    command = [sys.executable, "-c", code, "train", "camera", "real", "sim"]
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True, text=True).stdout
    assert "exposure -1." in printed and "simgap translate sim --translator simgap-camera" in printed
    assert Image.open(tmp_path / "simgap-camera/samples.png").width == 3 * 640


def test_bad_input_is_refused_before_anything_is_written(sides, tmp_path, capsys):
    few, tiny = (
        write(tmp_path / "few", street(3)),
        write(tmp_path / "tiny", street(60), lambda image, *_: image[:8], labels=False),
    )
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/camera.toml").write_text("[effects]")
    for words, message in [
        ([few, sides[1], "--out", tmp_path / "out"], "frames are left"),
        ([sides[0], tiny / "images", "--out", tmp_path / "out"], "under 32 pixels"),
        ([*sides, "--out", tmp_path / "mine"], "other files"),
        ([*sides, "--out", sides[1] / "fit"], "inside the data set"),
    ]:
        assert main(["train", "camera", *map(str, words)]) == 2
        assert message in " ".join(capsys.readouterr().err.split())
    assert not (tmp_path / "out").exists() and (tmp_path / "mine/camera.toml").read_text() == "[effects]"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[effects]\nblurr = 1", "blurr"),
        ("[effects]\nvignette = 2", "vignette"),
        ("[effects]\nblur = nan", "blur"),
        ("format_version = 2\n[effects]", "format_version"),
        ("fit_seconds = 3\n[effects]", "seen.json"),
    ],
)
def test_a_wrong_file_names_its_fault(tmp_path, text, message):
    (tmp_path / "camera.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        open_translator(tmp_path)


def test_the_examples_in_the_docs(sides, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "real", street(60, 1), through(POOR), False), write(tmp_path / "sim", street(60, 2))
    exec(examples("translation.md", "python")[0], {})
    assert len(simgap.read("with-camera").frames) == 60
    [file] = examples("translation.md", "toml")
    condition = "[conditions.our-camera.effects]" + file.split("[effects]")[1]
    Path("mine.toml").write_text(file)
    crossing = Path(simgap.__file__).parent / "simulate/scenes/crossing.toml"
    Path("scene.toml").write_text(f"{crossing.read_text()}\n{condition}")
    assert read_scene("scene.toml").condition("our-camera").effects == read_camera(Path("mine.toml")).effects
