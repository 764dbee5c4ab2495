"""The gate passes only what was shown. Each test is one kind of input that must not pass, or must."""

import json
import os
import re
import shlex
import subprocess
import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from planted import CORNERS, World, arguments, dataset, small, write
from planted_video import exported, steering_log

import simgap
from simgap.cli import main

WORLD = World(frames=1500, trucks=0.4)
FRAME, CLASS, SCORE = pl.col("frame"), pl.col("class"), pl.col("score")
VEHICLE = "vehicle=car,truck"


def compare(real, sim, **options):
    """From lists of pairs of tables, or from one pair."""
    real, sim = (side if isinstance(side, list) else [side] for side in (real, sim))
    return simgap.compare(dataset("road", *real), dataset("sim", *sim), explain=False, **options)


def verdicts(result):
    return {check.name: check.verdict for check in result.checks}


def reason(result, name="all"):
    return next(check.reason for check in result.checks if check.name == name)


def waiver(result):
    """What the first untested check says to pass to --allow."""
    text = next(check.reason for check in result.checks if check.verdict == "untested")
    return shlex.split(re.search("--allow (.*) to accept", text)[1])


def keep(tables, labels=True, predictions=True):
    return tables[0].filter(labels), tables[1].filter(predictions)


def in_scenes(seed, *names, world=WORLD):
    return [world.but(scene=name).tables(seed + at) for at, name in enumerate(names)]


def as_drives(parts):
    return [(labels.drop("scene"), predictions) for labels, predictions in parts]


def test_a_sound_run_passes_with_a_check_for_each_scene_and_class(tmp_path):
    result = compare(in_scenes(0, "day", "night"), in_scenes(5, "day", "night"))
    assert verdicts(result) == dict.fromkeys(["all", "day", "night", "car", "truck"], "equivalent")
    stored = json.loads((result.save(tmp_path).parent / "result.json").read_text())
    assert (stored["format_version"], stored["passed"], stored["checks"][3]["class"]) == (2, True, "car")
    assert simgap.load(tmp_path).checks == result.checks


@pytest.mark.parametrize("twin", [None, 3])
def test_a_scene_that_the_simulation_lacks_is_untested_until_waived(twin, tmp_path):
    real = [WORLD.but(scene=name).tables(at, twin) for at, name in enumerate(("day", "wet night", "snow"))]
    sim = WORLD.but(scene="day").tables(5, twin)
    result = compare(real, sim, classes=VEHICLE)
    assert [verdicts(result)[name] for name in ("day", "wet night", "snow")] == [
        "equivalent",
        *["untested"] * 2,
    ]
    assert not compare(real, sim, classes=VEHICLE, allow=waiver(result)).passed
    waived = compare(real, sim, classes=VEHICLE, allow="missing-scene")
    assert waived.passed and "missing-scene waived" in repr(waived)
    evidence = waived.save(tmp_path).read_text().partition('id="evidence"')[2]
    assert "Waived by --allow missing-scene" in evidence and "wet night" in evidence


def test_scenes_that_the_simulation_does_not_state():
    sim = WORLD.tables(5)
    assert compare(in_scenes(0, "day"), sim, classes=VEHICLE).passed
    assert verdicts(compare(in_scenes(0, "day", "night"), sim))["night"] == "untested"
    assert verdicts(compare(in_scenes(0, "night"), in_scenes(5, "day")))["night"] == "untested"


@pytest.mark.parametrize("classes", [None, "car,pedestrian"])
def test_a_class_that_the_simulation_lacks_is_untested(classes):
    real = [table.with_columns(CLASS.replace("truck", "pedestrian")) for table in WORLD.tables(0)]
    sim = keep(WORLD.tables(1), CLASS != "truck", CLASS != "truck")
    result = compare(tuple(real), sim, classes=classes)
    assert (verdicts(result)["pedestrian"], result.passed) == ("untested", False)
    assert compare(tuple(real), sim, classes="car").passed


def test_a_class_that_one_simulated_scene_lacks_is_untested():
    day, night = in_scenes(5, "day", "night")
    sim = [day, keep(night, CLASS != "truck", CLASS != "truck")]
    assert verdicts(compare(in_scenes(0, "day", "night"), sim))["truck in night"] == "untested"


@pytest.mark.parametrize(
    ("simulated", "passes"), [(FRAME < 825, False), (FRAME % 5 > 0, False), (FRAME > 20, True)]
)
def test_a_large_share_of_the_pairs_may_not_be_missing(simulated, passes):
    sim = keep(WORLD.tables(1, twin=3), simulated, simulated)
    assert compare(WORLD.tables(0, twin=3), sim, classes=VEHICLE).passed is passes


def test_drives_that_only_the_real_side_has_are_untested():
    real, sim = as_drives(in_scenes(0, "a", "b")), as_drives(in_scenes(5, "a"))
    assert verdicts(compare(real, sim, classes=VEHICLE))["unsimulated frames"] == "untested"


def test_gaps_of_classes_cannot_cancel():
    real, sim = (
        keep(WORLD.tables(seed), predictions=(CLASS != name) | (FRAME % 2 == 0))
        for seed, name in enumerate(("car", "truck"))
    )
    found = verdicts(compare(real, sim))
    assert (found["car"], found["truck"]) == ("different", "different")


def test_gaps_of_classes_within_scenes_cannot_cancel():
    def side(seed, weak):
        parts = zip(in_scenes(seed, "day", "night", world=WORLD.but(trucks=0.5)), weak, strict=True)
        return [keep(part, predictions=(CLASS != name) | (FRAME % 2 == 0)) for part, name in parts]

    found = verdicts(compare(side(0, ("car", "truck")), side(5, ("truck", "car"))))
    assert (found["car"], found["car in day"]) == ("equivalent", "different")


@pytest.mark.parametrize("classes", [None, "car,truck,pedestrian"])
def test_false_positives_of_a_class_without_labels_count(classes):
    labels, predictions = WORLD.tables(0)
    phantoms = predictions.unique("frame").with_columns(pl.lit("pedestrian").alias("class"), score=0.99)
    result = compare((labels, pl.concat([predictions, phantoms])), WORLD.tables(1), classes=classes)
    (check,) = (check for check in result.checks if check.class_ == "pedestrian")
    assert (check.real, check.sim, check.verdict) == (pytest.approx(1, abs=0.01), 0, "different")


def test_an_invented_class_lowers_precision():
    box = 10, 10, 50, 50
    real = small([(0, "car", *box)], [(0, "car", *box, 0.9), (0, "truck", 90, 10, 140, 50, 0.8)])
    assert simgap.compare(real, real, metric="precision").gaps[0].real == 0.5


def test_a_scene_without_objects_is_judged_by_its_false_positives():
    def side(seed, ghosts):
        empty = WORLD.but(scene="empty", objects=0).tables(seed + 1)
        return [*in_scenes(seed, "day"), keep(empty, predictions=ghosts)]

    assert verdicts(compare(side(0, True), side(5, False)))["empty"] == "different"
    assert verdicts(compare(side(0, False), side(5, False)))["empty"] == "equivalent"


def test_data_without_any_object_does_not_pass():
    empty = WORLD.but(objects=0, frames=20_000)
    assert verdicts(compare(empty.tables(0), empty.tables(1))) == {"all": "untested"}


@pytest.mark.parametrize("lost", [0, 0.5])
def test_a_drive_fails_the_gate_only_when_it_is_different(lost):
    names, world = [f"drive{at}" for at in range(40)], WORLD.but(frames=60)
    real, sim = (
        [world.but(scene=name, lost=odd * (at == 7)).tables(seed + at) for at, name in enumerate(names)]
        for seed, odd in ((0, 0), (100, lost))
    )
    result = compare(as_drives(real), as_drives(sim), classes=VEHICLE)
    assert len(result.gaps) == 41 and "inconclusive" in {row.verdict for row in result.gaps}
    assert (result.passed, verdicts(result).get("drive7")) == ((False, "different") if lost else (True, None))


def test_a_reversed_order_fails_although_each_model_is_within_the_margin(tmp_path):
    def side(name, losses):
        tables = [WORLD.but(lost=lost).tables(at + len(name), len(name)) for at, lost in enumerate(losses)]
        (labels, first), (_, second) = (write(tmp_path, f"{name}{at}", one) for at, one in enumerate(tables))
        return simgap.read(labels, predictions={"v1": first, "v2": second})

    result = simgap.compare(side("road", (0, 0.08)), side("sim", (0.08, 0)), classes=VEHICLE, margin=0.12)
    assert [check.verdict for check in result.checks] == ["equivalent", "equivalent", "different"]
    assert "v1 clearly beats v2" in result.checks[-1].reason


@pytest.mark.parametrize("metric", ["ap", "recall", "precision"])
@pytest.mark.parametrize("left", [False, FRAME % 97 == 0, CLASS == "car"], ids=["none", "few", "one class"])
def test_a_model_that_finds_next_to_nothing_on_both_sides_is_untested(left, metric):
    real, sim = (keep(WORLD.tables(seed), predictions=left) for seed in (0, 1))
    assert verdicts(compare(real, sim, metric=metric))["truck"] == "untested"


@pytest.mark.parametrize("metric", ["ap", "precision"])
@pytest.mark.parametrize("lost", [0.5, 0.97, 1])
def test_a_model_that_fails_on_one_side_is_different(lost, metric):
    sim = keep(WORLD.but(lost=lost).tables(1), predictions=pl.col("top") < (400 if lost == 1 else 999))
    assert verdicts(compare(WORLD.tables(0), sim, metric=metric))["all"] == "different"


def test_a_model_that_is_blind_in_one_real_scene_is_different():
    day, night = in_scenes(0, "day", "night")
    found = verdicts(compare([day, keep(night, predictions=False)], in_scenes(5, "day", "night")))
    assert (found["day"], found["night"]) == ("equivalent", "different")


@pytest.mark.parametrize(
    "world", [WORLD, WORLD.but(stay=25), WORLD.but(objects=1.5)], ids=["still", "video", "sparse"]
)
@pytest.mark.parametrize(
    ("kept", "words"),
    [
        (FRAME < 450, "stop before 4"),
        (FRAME >= 500, "skip 0 to"),
        (~FRAME.is_between(600, 999), "in a row have none"),
        (FRAME % 2 == 0, "every 2 frames"),
        (FRAME % 10 == 0, "skip frames"),
        (FRAME.hash() % 2 == 0, "skip frames"),
    ],
    ids=["short", "late", "hole", "second", "tenth", "random"],
)
def test_predictions_that_stop_short_or_skip_frames_are_untested(world, kept, words):
    real, sim = (keep(world.tables(seed), predictions=kept) for seed in (0, 1))
    result = compare(real, sim, classes=VEHICLE)
    assert verdicts(result) == {"all": "untested"} and words in reason(result)
    assert result.gaps[0].verdict == "untested" and result.gaps[0].real > 0
    assert verdicts(compare(real, sim, classes=VEHICLE, allow=waiver(result))) != {"all": "untested"}


def test_track_numbers_that_are_used_again_do_not_hide_that_predictions_stop_short():
    real, (labels, found) = (WORLD.tables(seed) for seed in (0, 1))
    slot = pl.int_range(pl.len()).over("frame")
    slots = labels.filter(slot < 3).with_columns(track=slot.cast(pl.String)), found.filter(FRAME < 1000)
    assert "stop before" in reason(compare(real, slots, classes=VEHICLE))


@settings(max_examples=15)
@given(st.integers(0, 999), st.sampled_from([0.3, 1, 8]), st.sampled_from([1, 20, 100]), st.floats(0, 0.98))
def test_a_merely_poor_model_is_not_taken_for_missing_predictions(seed, objects, stay, lost):
    world = World(frames=600, objects=objects, stay=stay, lost=lost)
    real, sim = (keep(world.tables(seed + at), predictions=pl.col("top") < 400) for at in (0, 1))
    assert "missing-predictions" not in (reason(compare(real, sim, classes=VEHICLE, confidence=0)) or "")


def test_kitti_predictions_are_complete_until_a_part_is_cut(data):
    predictions = pl.read_csv(
        data / "kitti-tracking-predictions/yolox.csv", schema_overrides={"sequence": pl.String}
    )
    labels = simgap.read(data / "kitti-tracking")
    for kept, complete in ((True, True), (pl.col("sequence") != "0009", False), (FRAME % 3 > 0, False)):
        own = predictions.filter(kept)
        sides = {"real_predictions": own, "sim_predictions": own.with_columns(pl.col("left") - 0.01)}
        result = simgap.compare(labels, labels, classes="vehicle=car,van,truck", explain=False, **sides)
        assert (verdicts(result)["all"] != "untested") is complete


def test_the_same_data_twice_is_untested_under_any_names():
    real = WORLD.tables(0)
    copy = tuple(table.with_columns(FRAME + 5000).reverse() for table in real)
    for sim in (real, copy):
        result = compare(real, sim, classes=VEHICLE)
        assert verdicts(result) == {"all": "untested"} and result.checks[0].real > 0.5
    assert compare(real, real, classes=VEHICLE, allow=["same-data"]).passed


def steering(folder, name, error, answered=2000, gain=1):
    rng = np.random.default_rng(len(name))
    angles = pl.DataFrame({"frame": np.arange(2000), "angle": rng.uniform(-0.5, 0.5, 2000)})
    predicted = angles.with_columns(pl.col("angle") * gain + rng.normal(0, error, 2000)).head(answered)
    labels, predictions = write(folder, name, (angles, predicted))
    return simgap.read(labels, predictions=predictions)


@pytest.mark.parametrize(
    ("fault", "verdict"), [({}, "equivalent"), ({"answered": 100}, "untested"), ({"gain": 0}, "untested")]
)
def test_steering_needs_answers_that_follow_the_road(tmp_path, fault, verdict):
    sides = (steering(tmp_path, name, 0.03, **fault) for name in ("road", "sim"))
    assert verdicts(simgap.compare(*sides)) == {"all": verdict}


def test_a_full_lock_in_other_units_cannot_shrink_the_errors(tmp_path):
    with pytest.raises(simgap.InputError, match="not in the units of --full-lock 25"):
        simgap.compare(steering(tmp_path, "road", 0.2), steering(tmp_path, "sim", 0.01), full_lock=25)


def test_squared_error_has_a_margin_of_its_own(tmp_path):
    sides = steering(tmp_path, "road", 0.15), steering(tmp_path, "sim", 0.01)
    (check,) = simgap.compare(*sides, metric="squared-error").checks
    assert (check.margin, check.verdict) == (0.0025, "different")
    assert simgap.compare(*sides, metric="squared-error", margin=0.05).passed


def test_ap_sees_a_gap_below_any_threshold_and_counts_keep_theirs():
    def side(seed, faint):
        labels, found = WORLD.tables(seed)
        found = found.with_columns(score=pl.when(pl.col("left") < 250).then(SCORE / 11).otherwise(SCORE))
        return labels, found.filter(faint | (SCORE >= 0.1) | (pl.col("top") > 400))

    sides = side(0, False), side(1, True)
    every, stated = (compare(*sides, classes=VEHICLE, **more) for more in ({}, {"confidence": 0.1}))
    assert (verdicts(every), verdicts(stated)) == ({"all": "different"}, {"all": "equivalent"})
    assert every.objects.equals(stated.objects)
    for first, second in zip(every.findings.scores, stated.findings.scores, strict=True):
        assert (first.hits, first.predictions) == (second.hits, second.predictions)
        for name in ("precision", "recall", "frame-precision"):
            assert first.metrics[name] == second.metrics[name]


@pytest.mark.parametrize("metric", ["ap", "precision"])
def test_files_that_look_cut_differently_stop_the_run(metric):
    real, sim = WORLD.tables(0), keep(WORLD.tables(1), predictions=SCORE >= 0.6)
    with pytest.raises(simgap.InputError, match=r"--confidence 0\.6"):
        compare(real, sim, metric=metric)
    assert compare(real, sim, metric=metric, confidence=0.6).passed
    assert verdicts(compare(real, sim, metric=metric, confidence=0.1))["all"] == "different"


def enlarged(tables, across=2, down=2, sized=True):
    scales = dict(zip([*CORNERS, "width", "height"], [across, down] * 3, strict=True))
    labels, found = (
        table.with_columns(pl.col(name) * by for name, by in scales.items() if name in table)
        for table in tables
    )
    return labels if sized else labels.drop("width", "height"), found


def test_min_size_means_the_same_at_another_resolution():
    real = WORLD.tables(0)
    row = compare(real, enlarged(real), min_size=30).gaps[0]
    assert row.gap == 0 and row.real > compare(real, enlarged(real)).gaps[0].real + 0.02
    with pytest.raises(simgap.InputError, match="--min-size-height 540"):
        compare(real, enlarged(real, across=3), min_size=30)
    assert compare(real, enlarged(real, across=3), min_size=30, min_size_height=540).gaps[0].real == row.real
    with pytest.raises(simgap.InputError, match="needs one resolution"):
        compare(real, enlarged(real, sized=False), min_size=30)


def test_a_neutral_class_is_neither_a_miss_nor_a_false_positive():
    car, van, unseen = (10, 10, 50, 50), (100, 10, 150, 50), (200, 10, 250, 50)
    labels = [(0, "car", *car), (0, "van", *van), (0, "van", *unseen)]
    real = small(labels, [(0, "car", *van, 0.9), (0, "car", *car, 0.8), (0, "van", 300, 10, 350, 50, 0.7)])
    for classes in (None, "car", "vehicle=car,van"):
        assert simgap.compare(real, real, classes=classes, metric="f1", neutral="Van").gaps[0].real == 1
    assert simgap.compare(real, real, classes="car", metric="precision").gaps[0].real == 0.5


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"classes": "car,trukc"}, "Did you mean truck"),
        ({"classes": "vehicle=car,trukc"}, "Did you mean truck"),
        ({"classes": "car,zebra"}, "zebra, which no label or prediction has"),
        ({"neutral": "truk", "classes": "car"}, "Did you mean truck"),
        ({"allow": "everything"}, "no doubt called everything"),
    ],
)
def test_a_name_that_nothing_has_stops_the_run(options, words):
    with pytest.raises(simgap.InputError, match=words):
        compare(WORLD.tables(0), WORLD.tables(1), **options)


@pytest.mark.parametrize("classes", [None, "car,truck"])
@pytest.mark.parametrize("name", ["lorry", "lkw"])
def test_a_model_that_calls_a_class_otherwise_stops_the_run(name, classes):
    real, sim = (
        (labels, found.with_columns(CLASS.replace("truck", name)))
        for labels, found in map(WORLD.tables, (0, 1))
    )
    with pytest.raises(simgap.InputError, match=f"predicts {name}, and never truck") as error:
        compare(real, sim, classes=classes)
    assert compare(real, sim, classes=shlex.split(error.value.remedy.partition(": ")[2])[1::2]).passed


@pytest.mark.parametrize("table", ["classes", "model", "real.scenes", "real.predictions", "sim.pairs"])
def test_an_option_in_the_wrong_table_stops_the_run(tmp_path, table):
    text = f'[real]\npath = "a.csv"\n[[sim]]\npath = "b.csv"\n[{table}]\nrequire = "equivalent"'
    (tmp_path / "study.toml").write_text(text)
    with pytest.raises(simgap.InputError, match=rf"require stands under \[{table}\]"):
        simgap.compare(tmp_path / "study.toml")


def test_a_class_or_a_model_may_have_the_name_of_an_option(tmp_path):
    real, sim = (
        [table.with_columns(CLASS.replace("truck", "device")) for table in WORLD.tables(at)] for at in (0, 1)
    )
    sides = [write(tmp_path, name, tables) for name, tables in (("road", real), ("sim", sim))]
    files = {"real_predictions": {"inception": sides[0][1]}, "sim_predictions": {"inception": sides[1][1]}}
    result = simgap.compare(sides[0][0], sides[1][0], classes="device", explain=False, **files)
    (tmp_path / "study.toml").write_text(result.replay)
    assert simgap.compare(tmp_path / "study.toml").checks == result.checks


def test_video_of_unknown_order_is_not_certified():
    def side(seed):
        log = exported(steering_log(seed), seed, "hashed", "shuffled")
        noise = np.random.default_rng(seed).normal(0, 0.02, len(log))
        return simgap.read(log, predictions=log.select("frame", pl.col("angle") + noise))

    result = simgap.compare(side(0), side(1), full_lock=2)
    assert verdicts(result) == {"all": "untested"} and waiver(result) == ["unknown-order"]
    assert simgap.compare(side(0), side(1), full_lock=2, allow="unknown-order").passed


def test_the_headline_agrees_with_the_exit_status_for_a_second_simulator(tmp_path, capsys):
    words = arguments(tmp_path, WORLD.tables(0), WORLD.tables(1))
    labels, found = write(tmp_path, "fog", WORLD.but(lost=0.5).tables(1))
    words = [*words[:3], str(labels), *words[3:], "--sim-predictions", str(found), "--require", "equivalent"]
    assert main(words) == 1
    assert capsys.readouterr().out.startswith("Do not trust the simulated result")


def test_one_frame_sequences_that_agree_pass():
    real, sim = ([table.with_columns(sequence=FRAME) for table in WORLD.tables(seed)] for seed in (0, 1))
    assert compare(tuple(real), tuple(sim)).passed


def test_a_name_that_the_terminal_cannot_show_does_not_fail_the_gate(tmp_path):
    words = arguments(tmp_path, *(WORLD.but(scene="夜").tables(seed) for seed in (0, 1)))
    done = subprocess.run(
        [sys.executable, "-m", "simgap", *words, "--require", "equivalent", "--no-explain"],
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        capture_output=True,
    )
    assert (done.returncode, done.stderr) == (0, b"")


def test_kitti_results_for_half_the_frames_are_untested(data):
    real = simgap.read(data / "kitti-3d", predictions=data / "kitti-3d/results")
    sim = replace(real, name="sim", predictions=real.predictions.with_columns(pl.col("left") - 0.01))
    assert "--allow missing-predictions" in reason(simgap.compare(real, sim, classes="car", explain=False))
