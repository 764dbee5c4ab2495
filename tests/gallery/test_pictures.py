"""`show`, and which pixels a result holds."""

import shutil

import numpy as np
import polars as pl
import pytest
import toy_street
from doubtful_street import compare, shows_a_car
from PIL import Image
from planted import World

import simgap
from simgap.core.cases import Canvas
from simgap.errors import InputError
from simgap.workflows.gallery import drawing

MISS = (0xF0, 0xE4, 0x42)


def has_pixels(sheet):
    return shows_a_car(sheet.image.crop((0, 32, 194, 177)))


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    return compare(tmp_path_factory.mktemp("street"), explain=False)


def test_show_draws_any_rows_and_saves_them(result, tmp_path):
    misses = result.objects.filter(outcome="miss")
    sheet = result.show(misses, limit=5)
    assert repr(sheet) == f"Sheet(5 of {len(misses)} rows)" and has_pixels(sheet)
    assert sheet.captions[0] == "real: miss; car, 22 px; frame 0"
    assert sheet._repr_png_().startswith(b"\x89PNG")
    saved = np.array(Image.open(sheet.save(tmp_path / "new/misses.png")))
    assert (saved[32:] == MISS).all(2).sum() > 500
    with pytest.raises(InputError, match="there already"):
        result.show(misses.clear()).save(tmp_path / "new/misses.png")
    assert len(result.show(result.frames.tail(4)).captions) == 4
    assert result.show(misses.head(1), crop=False).captions == sheet.captions[:1]


def test_show_says_what_is_wrong_with_its_rows(result):
    with pytest.raises(InputError, match="lack"):
        result.show(result.objects.select("outcome", "frame"))
    with pytest.raises(InputError, match="Polars table"):
        result.show([1, 2])


def test_a_loaded_result_shows_its_images_or_else_its_thumbnails(tmp_path):
    compare(tmp_path, explain=False).save(tmp_path / "out")
    loaded = simgap.load(tmp_path / "out")
    misses = loaded.objects.filter(outcome="miss")
    assert has_pixels(loaded.show(misses))
    shutil.rmtree(tmp_path / "real")
    assert has_pixels(loaded.show(misses))
    shutil.rmtree(tmp_path / "out/thumbnails")
    assert simgap.load(tmp_path / "out").show(misses).captions[0].endswith("the image cannot be read")


def test_no_pictures_leaves_out_every_pixel_but_keeps_the_cases(tmp_path):
    result = compare(tmp_path, pictures=False)
    page = result.save(tmp_path / "out").read_text()
    assert "image/jpeg" not in page and not (tmp_path / "out/thumbnails").exists()
    assert "Pictures are turned off" in page and 'data-now="miss"' in page
    misses = result.objects.filter(outcome="miss")
    assert not has_pixels(result.show(misses)) and has_pixels(result.show(misses, pictures=True))


def test_large_frames_fit_the_room_and_their_crops_stay_sharp(tmp_path, monkeypatch):
    monkeypatch.setattr(drawing, "MAX_BYTES", 200_000)
    noise = np.random.default_rng(0).integers(0, 256, (900, 1600, 3), np.uint8)
    Image.fromarray(noise).save(tmp_path / "noise.bmp")
    boxes = pl.DataFrame(
        {"frame": range(4), "class": "car", "left": 90, "top": 90, "right": 120, "bottom": 120}
    )
    labels = boxes.with_columns(image=pl.Series([str(tmp_path / "noise.bmp")] * 3 + [None]))
    found = boxes.with_columns(score=0.9)
    result = simgap.compare(
        labels, boxes, real_predictions=found.head(1), sim_predictions=found, explain=False
    )
    result.save(tmp_path / "out")
    (gallery,), folder = result.findings.galleries, tmp_path / "out/thumbnails"
    real = gallery.cases[0].sides[0]
    frame = folder / gallery.frames[real.frame].thumbnail
    assert frame.stat().st_size + (folder / real.detail).stat().st_size < 200_000 / 6
    assert Image.open(folder / real.detail).width > 3 * Image.open(frame).width * 128 / 1600


@pytest.mark.parametrize("pictures", [True, False])
def test_an_estimate_has_a_gallery_and_shows_its_rows(tmp_path, pictures):
    folder = toy_street.write(tmp_path / "real", toy_street.street(40))
    labels = pl.read_csv(folder / "labels.csv")
    found = labels.filter(pl.col("left") > 30).drop("image").with_columns(score=0.9)
    result = simgap.estimate(folder, predictions=found, pictures=pictures)
    page = result.save(tmp_path / "out").read_text()
    assert "On all labelled frames there are 40 misses, and 0 false positives" in page
    assert ("image/jpeg" in page) == pictures == ("--no-pictures" not in result.replay)
    loaded = simgap.load(tmp_path / "out")
    assert has_pixels(loaded.show(loaded.objects.filter(outcome="miss"))) == pictures
    assert loaded.show(loaded.frames.head(1)).captions[0].startswith("real; frame 0")


def test_the_gallery_waits_for_its_first_use_unless_it_reads_images(result, tmp_path):
    assert result._outcome.findings.galleries
    bare = simgap.compare(
        *(World(frames=40).dataset(name, at) for at, name in enumerate("ab")), explain=False
    )
    assert bare.gaps and repr(bare) and not bare._outcome.findings.galleries
    bare.save(tmp_path)
    assert len(bare.findings.galleries) == 1 and simgap.load(tmp_path).findings == bare.findings


def test_a_thumbnail_holds_none_of_its_files_metadata(tmp_path):
    exif = Image.Exif()
    exif[0x013B] = "secret"
    Image.new("RGB", (64, 48)).save(tmp_path / "a.jpg", comment="secret", xmp=b"secret", exif=exif)
    assert (tmp_path / "a.jpg").read_bytes().count(b"secret") == 3
    (jpeg,) = drawing._thumbnails(Canvas(str(tmp_path / "a.jpg")), (64, 48), [(0, 0, 64, 48)], 1e6).values()
    assert b"secret" not in jpeg
