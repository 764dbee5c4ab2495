import numpy as np
import polars as pl
import pytest
from PIL import Image
from planted import World, dataset, small, write

import simgap
from simgap.core.comparison import Comparison
from simgap.core.options import Options, parse_classes
from simgap.core.scenes import Pairing
from simgap.data.scenes import lay_out
from simgap.tasks.detection.matching import match

VEHICLE = {"vehicle": ["car", "truck"]}
WORLD = World(frames=400)
BOX = (10, 10, 50, 50)


def compare(real, sim, **options):
    return simgap.compare(real, sim, **{"classes": VEHICLE} | options)


def verdicts(result):
    return {row.scene: row.verdict for row in result.gaps}


def test_verdicts_follow_the_planted_gap():
    real = WORLD.dataset("road", 0)
    assert compare(real, WORLD.dataset("same", 1)).passed
    worse = compare(real, WORLD.but(lost=0.2).dataset("worse", 1)).gaps[0]
    assert worse.verdict == "different"
    assert worse.low < -0.2 * worse.real < worse.high
    few = compare(WORLD.but(frames=15).dataset("road", 0), WORLD.but(frames=15).dataset("few", 1)).gaps[0]
    assert few.verdict == "inconclusive"
    assert few.more_frames > 0


@pytest.mark.parametrize(("twin", "paired"), [(7, True), (None, False)])
def test_labels_decide_pairing_not_names(twin, paired):
    result = compare(WORLD.dataset("road", 0, twin), WORLD.but(shift=(6, 3)).dataset("sim", 1, twin))
    assert result.gaps[0].paired is paired
    assert "400 frames have the same name" in result.findings.simulators[0].pairing


def test_pairing_can_be_stated():
    real, sim = WORLD.dataset("road", 0, 7), WORLD.but(frames=300).dataset("sim", 1, 7)
    assert not compare(real, sim, paired=False).gaps[0].paired
    result = compare(real, sim, paired=True)
    assert result.gaps[0].real_frames == 300
    assert "100 real and 0 simulated frames" in result.findings.simulators[0].pairing


def test_real_labels_show_a_camera_offset():
    real, sim = WORLD.dataset("road", 0, 7), WORLD.but(shift=(12, 0)).dataset("sim", 1, 7)
    assert verdicts(compare(real, sim, paired=True)) == {"all": "equivalent"}
    assert verdicts(compare(real, sim, paired=True, real_labels=True)) == {"all": "different"}
    back = {"paired": True, "real_labels": True, "label_rule": ["move:sim=12px,0px,12px,0px"]}
    assert verdicts(compare(real, sim, **back)) == {"all": "equivalent"}


@pytest.mark.parametrize("metric", ["ap", "recall", "frame-ap"])
@pytest.mark.parametrize("more", [{"frames": 2000}, {"objects": 16}])
def test_an_unlike_mix_of_scenes_makes_no_gap(metric, more):
    day, night = World(600, 4, scene="day"), World(600, 4, lost=0.5, scene="night")
    real = dataset(
        "road", day.but(**more).tables(0), night.tables(1), day.but(scene="snow", lost=1).tables(4)
    )
    sim = dataset("sim", day.tables(2), night.but(**more).tables(3))
    result = compare(real, sim, metric=metric)
    assert result.gaps[0].low < 0 < result.gaps[0].high
    assert verdicts(result).keys() == {"all", "day", "night"}
    assert result.findings.simulators[0].only_real == ["snow"]
    means = result.frames.filter(scene="night").group_by("domain").agg(pl.col("value").mean())
    assert dict(means.rows()) == pytest.approx({"real": result.gaps[2].real, "sim": result.gaps[2].sim})


def test_the_pooled_interval_covers_in_a_mix_of_scenes():
    day, night = World(60, 4, stay=3, scene="day"), World(200, 4, lost=0.4, stay=3, scene="night")
    covered = 0
    for seed in range(0, 400, 4):
        real = dataset("road", day.tables(seed), night.tables(seed + 1))
        sim = dataset("sim", day.but(frames=200).tables(seed + 2), night.but(frames=80).tables(seed + 3))
        pairing, classes = Pairing(None, ""), parse_classes(VEHICLE)
        sides = (match(side, "model", classes, Options()) for side in (real, sim))
        row = Comparison(*sides, pairing, lay_out(real, sim, pairing)).scenes[0].gap
        covered += row.low <= 0 <= row.high
    assert covered >= 92


def test_a_scene_without_objects():
    day, empty = WORLD.but(scene="day"), WORLD.but(scene="empty", objects=0)
    real = dataset("road", day.tables(0), empty.tables(1))
    result = compare(real, real, paired=False, allow="same-data")
    pooled, alone, nothing = result.gaps
    assert (nothing.real, nothing.gap, nothing.verdict) == (None, None, "inconclusive")
    assert pooled.real < alone.real


@pytest.mark.parametrize("paired", [False, True])
def test_one_frame_repeated_is_not_equivalent_but_a_flawless_run_is(paired):
    repeated = small([(at, "car", *BOX) for at in range(300)], [(at, "car", *BOX, 0.9) for at in range(300)])
    assert not compare(repeated, repeated, paired=paired, allow="same-data").passed
    labels, _ = WORLD.tables(0)
    flawless = dataset("road", (labels, labels.drop_nulls("left").with_columns(score=1.0)))
    result = compare(flawless, flawless, paired=paired, allow="same-data")
    assert (result.gaps[0].real, result.passed) == (1, True)


def test_one_sided_ignore_regions_are_reported():
    predictions = [(0, "car", 100, 100, 120, 120, 0.9), (0, "car", *BOX, 0.5)]
    real = small([(0, "car", *BOX), (0, "DontCare", 90, 90, 200, 200)], predictions)
    findings = compare(real, small([(0, "car", *BOX)], predictions, "sim")).findings
    assert (findings.gaps[0].gap, findings.gaps_without_ignore_regions[0].gap) == (-0.5, 0)


def test_the_proposed_classes_work():
    real, sim = (
        small([(0, "Car", *BOX)], [(0, "car", *BOX, 1)]),
        small([(0, "vehicle", *BOX)], [(0, "bus", *BOX, 1)], "sim"),
    )
    with pytest.raises(simgap.InputError, match="--classes") as error:
        simgap.compare(real, sim)
    assert simgap.compare(real, sim, classes=str(error.value).split("--classes ")[1]).gaps[0].sim == 1


def test_a_class_on_one_side_only_makes_no_gap():
    hit = [(0, "car", *BOX, 1)]
    real, sim = (
        small([(0, "car", *BOX), (0, "truck", 60, 60, 90, 90)], hit),
        small([(0, "car", *BOX)], hit, "sim"),
    )
    row = simgap.compare(real, sim, classes=["car", "truck"]).gaps[0]
    assert (row.gap, row.classes_left_out) == (0, ["truck"])


@pytest.mark.parametrize(("order", "answer"), [((0, 0.3), "same"), ((0.3, 0), "reversed")])
def test_ranking_of_models(tmp_path, order, answer):
    def side(name, losses):
        files = [
            write(tmp_path, f"{name}{at}", WORLD.but(lost=lost).tables(at, twin=len(name)))
            for at, lost in enumerate(losses)
        ]
        return simgap.read(files[0][0], predictions={"good": files[0][1], "bad": files[1][1]})

    (found,) = compare(side("road", (0, 0.3)), side("sim", order)).findings.rankings
    assert (found.of, found.real_order, found.answer) == ("models", ["good", "bad"], answer)


def test_several_simulators_take_predictions_in_order(tmp_path):
    real, good, bad = (
        write(tmp_path, name, WORLD.but(lost=0.3 * (name == "bad")).tables(len(name)))
        for name in ("street", "good", "bad")
    )
    result = compare(real[0], [good[0], bad[0]], real_predictions=real[1], sim_predictions=[good[1], bad[1]])
    assert {row.simulator: row.verdict for row in result.gaps} == {"good": "equivalent", "bad": "different"}
    assert result.frames["domain"].value_counts()["count"].to_list() == [400] * 3


def bright_box(images):
    found = []
    for image in images:
        rows, columns = np.nonzero(image[..., 0] > 128)
        found.append(([[columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]], [0.9], ["Car"]))
    return found


def test_a_bad_image_is_named_or_dropped_with_its_twin(tmp_path):
    for side in ("road", "sim"):
        (tmp_path / side).mkdir()
        rows = ["frame,class,left,top,right,bottom"]
        for at in range(12):
            pixels = np.zeros((60, 300, 3), np.uint8)
            pixels[10:30, 20 * at : 20 * at + 20] = 255
            Image.fromarray(pixels).save(tmp_path / side / f"{at}.png")
            rows.append(f"{at},car,{20 * at},10,{20 * at + 20},30")
        (tmp_path / side / "labels.csv").write_text("\n".join(rows))
    (tmp_path / "sim/3.png").write_bytes(b"")
    with pytest.raises(simgap.InputError, match=r"3\.png"):
        compare(tmp_path / "road", tmp_path / "sim", model=bright_box)
    result = compare(tmp_path / "road", tmp_path / "sim", model=bright_box, skip_bad_images=True)
    row = result.gaps[0]
    assert (row.real, row.sim, row.real_frames, row.paired) == (1, 1, 11, True)
    assert "3" not in result.frames["frame"]


def test_kitti_pairs_with_its_virtual_clone(data):
    sides = data / "kitti-tracking", data / "vkitti2/clone-boxes.csv"
    scenes, classes = ("0001", "0002", "0006", "0018", "0020"), "vehicle=car,van,truck"
    for domain, size, expected in (
        ("real", 0, [2898, 1226, 762, 1413, 6404]),
        ("clone-boxes", 15, [5327, 1237, 747, 1413, 8535]),
    ):
        findings = simgap.compare(*sides, classes=classes, min_size=size).findings
        assert [
            row.objects for row in findings.labels if row.domain == domain and row.scene in scenes
        ] == expected
        assert findings.simulators[0].paired


def test_detr_run_by_simgap(data, tmp_path):
    """A few frames, against what the reference predictions give on them."""
    (tmp_path / "label_2").mkdir()
    for labels in sorted((data / "kitti-object/training/label_2").iterdir())[:8]:
        (tmp_path / "label_2" / labels.name).symlink_to(labels)
    (tmp_path / "image_2").symlink_to(data / "kitti-object/training/image_2")
    from_files = simgap.read(tmp_path, predictions=data / "detr-predictions/kitti-object.csv")
    labelled = tmp_path / "few.csv"
    from_files.boxes.with_columns(
        image=from_files.frames["image"].gather(from_files.boxes["index"])
    ).write_csv(labelled)
    classes = "vehicle=car,van,truck,bus"
    ran = simgap.compare(labelled, labelled, model="facebook/detr-resnet-50", classes=classes)
    assert ran.gaps[0].real == pytest.approx(
        simgap.compare(from_files, from_files, classes=classes).gaps[0].real, abs=0.002
    )
