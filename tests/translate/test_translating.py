"""`translate` with a translator whose right answer is known: the negative."""

import json
import shutil
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from blocks import SIM, contents, write_blocks
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from polars.testing import assert_frame_equal

import simgap
from simgap.core.dataset import BOXES
from simgap.core.task import task_of
from simgap.data.masks import find_masks
from simgap.errors import InputError
from simgap.images.files import read_rgb
from simgap.runtime import file_digest
from simgap.translate import open_translator, translate
from simgap.translate.folder import file_names
from simgap.translate.record import read_translation
from simgap.translate.training_frames import HELD_OUT, TRAIN, TrainingFrames, split_sides
from simgap.translate.translator import Origin, Translator


def made_up(change=np.invert, name="negative", seen=None, **more):
    return Translator(
        name,
        lambda: name,
        lambda: change,
        origin=Origin(kind="camera"),
        training_frames=seen or TrainingFrames(),
        **more,
    )


@pytest.fixture
def sim(tmp_path):
    return write_blocks(tmp_path / "sim", SIM, frames=20, size=(45, 31))


def assert_carried_over(source, folder):
    copy = simgap.read(folder)
    columns = ["sequence", "frame", "scene", "labelled", *task_of(source).reading.label_columns]
    assert_frame_equal(copy.frames.select(columns), source.frames.select(columns))
    assert_frame_equal(copy.boxes.select(list(BOXES)), source.boxes.select(list(BOXES)), check_exact=True)
    assert (copy.task, copy.scenes_stated) == (source.task, source.scenes_stated)
    for before, after in zip(source.frames["image"], copy.frames["image"], strict=True):
        assert after is None if before is None else (read_rgb(after) == 255 - read_rgb(before)).all()
    return copy


def test_frames_change_and_nothing_else_does(sim, tmp_path):
    before = contents(sim)
    translate(sim, made_up(), tmp_path / "out")
    shutil.move(tmp_path / "out", tmp_path / "moved")
    source = simgap.read(sim)
    ours, theirs = find_masks(assert_carried_over(source, tmp_path / "moved")), find_masks(source)
    assert ours.legend == theirs.legend and (ours.classes(7) == theirs.classes(7)).all()
    assert contents(sim) == before


def test_odd_labels_are_carried_over(sim, tmp_path):
    (sim / "labels.csv").write_text(
        "sequence,scene,frame,image,labelled,class,left,top,right,bottom,ignore,difficult,track,occlusion\n"
        "../up,=night,a,images/000.png,1,car,0.1,0.2,10.123456789,11,0,1,7,0.3\n"
        "../up,=night,a,images/000.png,1,dontcare,1,2,3,4,1,0,,\n"
        "../up,=night,empty,images/001.png,1,,,,,,,,,\n"
        "two,day,a,images/002.png,0,,,,,,,,,\n"
        "two,day,no image,,1,van,1,2,3,4,0,0,,\n"
    )
    translate(sim, made_up(), tmp_path / "out")
    assert_carried_over(simgap.read(sim), tmp_path / "out")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out", "sim"]
    assert ",=night" not in (tmp_path / "out/labels.csv").read_text()


@pytest.mark.parametrize("name", ["kitti-drive", "kitti-object", "carla", "donkey/real"])
def test_public_formats_are_carried_over(data, name, tmp_path):
    source = simgap.read(data / name).take(np.array([0, 1, 90]))
    translate(source, made_up(), tmp_path / "out")
    assert_carried_over(source, tmp_path / "out")


def test_a_bare_folder_stays_unlabelled(sim, tmp_path):
    translate(sim / "images", made_up(), tmp_path / "out")
    assert not assert_carried_over(simgap.read(sim / "images"), tmp_path / "out").frames["labelled"].any()


def test_each_scene_gets_its_own_translator(sim, tmp_path):
    source = simgap.read(sim)
    scenes = source.frames.with_columns(scene=pl.Series(["day", "night"] * 10))
    chosen = made_up(scenes={"night": made_up(np.zeros_like)})
    translate(replace(source, frames=scenes), chosen, tmp_path / "out")
    images = simgap.read(tmp_path / "out").frames["image"]
    assert [bool(read_rgb(image).any()) for image in images] == [True, False] * 10


def test_a_stopped_run_is_no_data_set_and_resumes(sim, tmp_path):
    calls = []

    def failing(frame):
        calls.append(1)
        if len(calls) > 18:
            raise KeyboardInterrupt
        return np.invert(frame)

    with pytest.raises(KeyboardInterrupt):
        translate(sim, made_up(failing), tmp_path / "out")
    with pytest.raises(InputError):
        simgap.read(tmp_path / "out")
    assert 0 < translate(sim, made_up(), tmp_path / "out")[0].made < 20
    translate(sim, made_up(), tmp_path / "whole")
    assert contents(tmp_path / "out") == contents(tmp_path / "whole")


def test_nothing_of_the_users_is_replaced_or_mixed(sim, tmp_path):
    out = tmp_path / "out"
    translate(sim, made_up(), out)
    (out / "labels.csv").write_text("mine")
    before = contents(tmp_path)
    for translator, folder, cause in [
        (made_up(), sim, "inside the data set"),
        (made_up(), sim / "more", "inside the data set"),
        (made_up(), tmp_path, "holds other files"),
        (made_up(), out / "labels.csv", "is a file"),
        (made_up(name="other"), out, "another translator"),
        (made_up(), out, "has been edited"),
    ]:
        with pytest.raises(InputError, match=cause):
            translate(sim, translator, folder)
    assert contents(tmp_path) == before
    shutil.copy(sim / "images/001.png", sim / "images/000.png")
    with pytest.raises(InputError, match="other frames"):
        translate(sim, made_up(), out)


def test_a_bad_image_is_named_or_counted(sim, tmp_path):
    (sim / "images/003.png").write_bytes(b"")
    with pytest.raises(InputError, match=r"003\.png"):
        translate(sim, made_up(), tmp_path / "out")
    [written] = translate(sim, made_up(), tmp_path / "out", skip_bad_images=True)
    copy = simgap.read(written.folder)
    assert (written.skipped, len(copy.frames), len(copy.boxes)) == (1, 19, 19)


def test_the_record_knows_seen_frames_through_two_translations(sim, tmp_path):
    first = TrainingFrames(real=frozenset("a"), sim=frozenset([file_digest(sim / "images/002.png")]))
    translate(sim, made_up(seen=first), tmp_path / "one")
    second = TrainingFrames(
        real=frozenset("b"), sim=frozenset([file_digest(tmp_path / "one/images/005.png")])
    )
    translate(tmp_path / "one", made_up(seen=second), tmp_path / "two")
    record = read_translation(tmp_path / "two/labels.csv")
    assert record.real_training_digests == {"a", "b"}
    assert np.flatnonzero(record.trained_on(simgap.read(sim))).tolist() == [2, 5]
    assert read_translation(sim) is None
    path = tmp_path / "two/translation.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 2}))
    with pytest.raises(InputError, match="version of simgap"):
        read_translation(tmp_path / "two")


def test_masks_are_drawn_at_the_frames_size_and_no_class_vanishes(sim, tmp_path):
    def paint(mask):
        return np.dstack([mask * 100] * 3)

    drawing = made_up(paint, mask_classes={"background": ["background", "road"], "vehicle": ["truck"]})
    with pytest.raises(InputError, match="not learned its classes car"):
        translate(sim, drawing, tmp_path / "out")
    # A palette, whose colours are not its indexes, at twice the size.
    mask = np.array(Image.open(sim / "masks/000.png"))
    palette = Image.fromarray(mask.repeat(2, 0).repeat(2, 1))
    palette.putpalette([9, 9, 9, 0, 0, 0])
    palette.save(sim / "masks/000.png")
    translate(sim, drawing, tmp_path / "out", classes="vehicle=car")
    assert (read_rgb(tmp_path / "out/images/000.png") == paint(mask)).all()
    (sim / "masks/004.png").unlink()
    with pytest.raises(InputError, match=r"004\.png: this frame has no mask"):
        translate(sim, drawing, tmp_path / "other", classes="vehicle=car")


@given(st.lists(st.tuples(*[st.text("aA./\\: é", max_size=4)] * 2), min_size=1, max_size=5))
def test_file_names_differ_and_stay_inside(rows):
    names = file_names(pl.DataFrame(rows, ["sequence", "image"], orient="row").with_row_index())
    assert len({name.lower() for name in names}) == len(rows)
    assert not any(
        part.startswith(".") or "\\" in part or not part for name in names for part in name.split("/")
    )


@given(st.integers(0, 99), st.sampled_from([0.2, 0.5]))
def test_twins_share_their_part_and_training_never_touches_a_held_out_frame(seed, share):
    def drives(*names):
        frames = pl.DataFrame(
            [(name, str(at)) for name in names for at in range(120)], ["sequence", "frame"], orient="row"
        )
        return simgap.Dataset("drives", frames.with_row_index(), BOXES.to_frame())

    real, sim = split_sides(drives("a", "b", "c"), drives("b"), hold_out=share, seed=seed, paired=True)
    assert (real[120:240] == sim).all() and (sim == HELD_OUT).mean() == pytest.approx(share)
    for drive in real.reshape(3, 120):
        assert not {(TRAIN, HELD_OUT), (HELD_OUT, TRAIN)} & set(pairwise(drive))


def test_what_is_no_translator(tmp_path):
    for name, cause in [("net.pth", "Pickles"), ("net.safetensors", "no checkpoint")]:
        (tmp_path / name).write_bytes(b"\x80\x04junk")
        with pytest.raises(InputError, match=cause):
            open_translator(tmp_path / name)


def test_a_camera_needs_no_pytorch(sim, tmp_path):
    (tmp_path / "camera.toml").write_text("format_version = 1\n[effects]\nexposure = -1\n")
    arguments = [
        "translate",
        str(sim),
        "--translator",
        str(tmp_path / "camera.toml"),
        "--out",
        str(tmp_path / "out"),
    ]
    code = (
        f"import sys; sys.modules['torch'] = None; from simgap.cli import main; sys.exit(main({arguments}))"
    )
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert f"Next: simgap compare REAL {sim} {tmp_path / 'out'} " in printed.stdout, printed.stderr
    assert read_rgb(tmp_path / "out/images/000.png").mean() < read_rgb(sim / "images/000.png").mean() - 20


@pytest.mark.parametrize(("skip", "kept"), [(True, 0), (True, 60), (False, 60)])
def test_a_mended_image_is_added(sim, tmp_path, skip, kept):
    content = (image := sim / "images/018.png").read_bytes()
    image.write_bytes(content[:kept])
    with suppress(InputError):
        translate(sim, made_up(), tmp_path / "out", skip_bad_images=skip)
    assert (tmp_path / "out/images/000.png").exists() and not (tmp_path / "out/images/018.png").exists()
    image.write_bytes(content)
    shutil.copytree(tmp_path / "out", tmp_path / "copy", ignore=shutil.ignore_patterns(".*"))
    for name in ("out", "copy"):  # A copy lacks the hidden record of which files are the command's.
        [written] = translate(sim, made_up(), tmp_path / name)
        assert written.frames == 20 and 0 < written.made < 5
        assert_carried_over(simgap.read(sim), tmp_path / name)
