"""Each statement against the figures that it rests on, and each suggested command run as it is printed."""

import html
import re
import shlex
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from msgspec.structs import replace
from planted import World, arguments, dataset, write
from stress_search import write_frames

import simgap
from simgap.cli import main
from simgap.realism.analysis import Realism
from simgap.realism.sets import SetRow
from simgap.report import markup
from simgap.report.page import render
from simgap.report.terminal import as_text
from simgap.workflows.compare.view.page import summary

WORLD = World(frames=600)
CLASSES = "vehicle=car,truck"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def source(folder="out"):
    return Path(folder, "report.html").read_text(encoding="utf-8")


def words(page):
    body = re.sub(r"(?s)<(script|style)\b.*?</\1>", "", page)
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", body)).split())


def suggested(page):
    """The first thing to do, as words for `main`."""
    return shlex.split(html.unescape(re.search('<pre class="command">(.*?)</pre>', page)[1]))[1:]


def figures(pattern, text):
    return [int(number.replace(",", "")) for number in re.search(pattern, text).groups()]


def recording():
    labels, predictions = WORLD.tables(0)
    labels.write_csv("my drive.csv"), predictions.write_csv("yolo-nano.csv")
    return ["my drive.csv", "--predictions", "yolo-nano.csv", "--classes", CLASSES, "--iou", "0.6"]


def test_an_estimate_counts_its_own_labels_and_its_command_adds_those_that_it_asks_for(capsys):
    main(["plan", *recording(), "--labels", "40", "--out", "my plan"])
    main(["estimate", "my drive.csv", "my plan", "--width", "0.04", "--out", "out"])
    page, first = source(), simgap.load("out")
    assert "uses the labels of 40 of the 600 frames" in words(page) and ">labelled<" not in page
    assert "The AP of yolo-nano is" in words(page)
    more, total = figures(r"about ([\d,]+) more frames, which makes ([\d,]+) in all", words(page))
    assert total == first.findings.labels_needed == more + 40
    assert shlex.join(suggested(page)) in capsys.readouterr().out
    assert main(suggested(page)) == 0
    again = simgap.estimate("my drive.csv", f"my plan-{total}")
    assert len(again.frames) == total and set(first.frames["frame"]) < set(again.frames["frame"])
    assert again.findings.options.iou == 0.6 and again.high - again.low == pytest.approx(0.04, rel=0.35)


def test_the_labels_that_halve_an_interval_are_given_in_words():
    main(["plan", *recording(), "--labels", "40", "--out", "plan"])
    first = simgap.estimate("my drive.csv", "plan")
    (more,) = figures(r"half the present width takes about (\d+) more", words(first.save("out").read_text()))
    wanted = simgap.estimate("my drive.csv", "plan", width=(first.high - first.low) / 2)
    assert 40 + more == pytest.approx(wanted.findings.labels_needed, rel=0.1)


def test_an_estimate_without_a_plan_suggests_one_that_runs():
    given = recording()
    pl.read_csv("my drive.csv").filter(pl.col("frame") < 50).write_csv("some.csv")
    main(["estimate", *given, "--annotations", "some.csv", "--out", "out"])
    assert main(suggested(source())) == 0
    assert len(pl.read_csv("simgap-plan/frames.csv")) == 50


def test_a_pass_suggests_a_gate_that_runs(tmp_path):
    main([*arguments(tmp_path, WORLD.tables(0), WORLD.tables(1)), "--classes", CLASSES, "--no-explain"])
    assert simgap.load("out").passed
    Path("study.toml").write_text(html.unescape(re.findall("(?s)<pre>(.*?)</pre>", source())[-1]))
    assert main(suggested(source())) == 0
    WORLD.but(lost=0.3).tables(1)[1].write_csv("sim-predictions.csv")
    assert main(suggested(source())) == 1


def test_the_first_thing_to_do_gives_the_gap_that_it_promises(tmp_path):
    main(
        [
            *arguments(tmp_path, WORLD.but(smallest=30).tables(0), WORLD.tables(1)),
            "--classes",
            CLASSES,
            "--margin",
            "0.02",
        ]
    )
    before, after = re.search(r"trial, the gap went from (\S+) to (\S+)\.", words(source())).groups()
    command = [word for word in suggested(source()) if not word.startswith("--out")]
    assert main([*command, "--no-explain", "--out", "after"]) == 0
    gaps = [simgap.load(folder).checks[0].gap for folder in ("out", "after")]
    assert gaps == pytest.approx([float(before), float(after)], abs=0.002)


def test_the_misses_of_neighbouring_tables_add_up():
    labels, predictions = WORLD.tables(0)
    mistaken = pl.when(pl.int_range(pl.len()) < 25).then(pl.lit("bus")).otherwise("class").alias("class")
    real = dataset("road", (labels, predictions.with_columns(mistaken)))
    result = simgap.compare(real, WORLD.dataset("sim", 1), classes=CLASSES, explain=False)
    text = words(result.save("out").read_text())
    found = figures(
        r"Of the ([\d,]+) misses in real, ([\d,]+) have no prediction on them and (\d+) were", text
    )
    misses = len(result.objects.filter(domain="real", outcome="miss"))
    assert found == [misses, misses - 25, 25]


@pytest.mark.parametrize(
    ("real", "sim", "name"),
    [("yolo_real.csv", "yolo_sim.csv", "yolo"), ("detr/road.csv", "detr/sim.csv", "detr")],
)
def test_a_model_goes_by_the_name_of_its_file(real, sim, name):
    Path("detr").mkdir()
    for seed, (side, path) in enumerate({"road": real, "sim": sim}.items()):
        write(Path(), side, WORLD.but(frames=30).tables(seed))[1].rename(path)
    result = simgap.compare("road.csv", "sim.csv", real_predictions=real, sim_predictions=sim, explain=False)
    assert f"model: {name} " in words(result.save("out").read_text()) and result.gaps[0].model == "model"


@pytest.mark.parametrize(
    ("real_bias", "sim_bias", "frames"),
    [(0.4, 0, "real"), (0, 0.4, "simulated"), (0.4, 0.4, "real and the simulated"), (0.1, 0.1, None)],
)
def test_steering_worse_than_a_constant_angle_is_in_the_headline(real_bias, sim_bias, frames):
    for seed, (name, bias) in enumerate({"road": real_bias, "sim": sim_bias}.items()):
        # A constant angle would be off by 0.25.
        angles = np.random.default_rng(seed).uniform(-0.5, 0.5, 500)
        tables = (pl.DataFrame({"frame": np.arange(500), "angle": angles + shift}) for shift in (0, bias))
        write(Path(), name, tuple(tables))
    files = {"real_predictions": "pilot=road-predictions.csv", "sim_predictions": "sim-predictions.csv"}
    result = simgap.compare("road.csv", "sim.csv", **files)
    headline = re.search("<h1>(.*?)</h1>", result.save("out").read_text())[1]
    assert re.findall("pilot steers worse than a constant angle on the (.*) frames", headline) == (
        [frames] if frames else []
    )
    assert ("Check how pilot is hooked up" in source()) == (real_bias > 0.25)


def test_a_model_that_cannot_steer_is_to_be_inspected_by_a_command_that_runs():
    Path("pilot.py").write_text("def steer(images):\n    return [0.9] * len(images)\n")
    laps = [str(write_frames(Path(name), 20, steering=True)) for name in ("road", "sim")]
    main(["compare", *laps, "--model", "pilot.py:steer", "--out", "out"])
    assert main(suggested(source())) == 0 and list(Path("simgap-inspect").glob("*.jpg"))
    Path("study.toml").write_text(html.unescape(re.findall("(?s)<pre>(.*?)</pre>", source())[-1]))
    assert main(re.search("run <code>simgap (.*?)</code>", source())[1].split()) == 0


def test_a_pooled_pass_is_not_offered_where_a_scene_fails():
    scenes = [f"motorway_A{number}_northbound_heavy_rain_at_night_xx" for number in range(7)]
    frames = [1500, *[40] * 6]
    real, sim = (
        [
            WORLD.but(scene=name, frames=frames[at], lost=lost * (at > 0)).tables(at, twin=at)
            for at, name in enumerate(scenes)
        ]
        for lost in (0, 0.3)
    )
    result = simgap.compare(
        dataset("road", *real), dataset("sim", *sim), classes=CLASSES, margin=0.1, explain=False
    )
    assert result.checks[0].name == "all" and result.checks[0].verdict == "equivalent"
    text = words(result.save("out").read_text())
    allowed = text[text.index("May be tested") : text.index("May not be tested")]
    assert scenes[0] in allowed and "together" not in allowed and "conditions overlap" not in text
    assert any(name in "".join(repr(result).splitlines()[:3]) for name in scenes[1:])


@pytest.mark.parametrize(
    ("options", "verdict", "said", "unsaid"),
    [
        ({"side": "optimistic"}, "equivalent", ["flatters the model by no more", "up to +0.05"], "±"),
        (
            {"min_score": 0.99, "margin": 0.5},
            "different",
            ["at least 0.99", "Improve the model"],
            "Test on real",
        ),
    ],
)
def test_the_page_words_the_criterion_that_was_used(options, verdict, said, unsaid):
    sides = WORLD.dataset("road", 0), WORLD.but(lost=0.3).dataset("sim", 1)
    result = simgap.compare(*sides, classes=CLASSES, explain=False, **options)
    page = result.save("out").read_text()
    assert set(re.findall('class="badge (\\w+)"', page)) == {verdict}
    assert all(phrase in words(page) for phrase in said) and unsaid not in words(page)


def test_a_pass_for_one_class_warns_that_the_other_shares_its_frames():
    labels, predictions = WORLD.tables(0, twin=0)
    sim = dataset("sim", (labels, predictions.filter(pl.col("class") == "car", pl.col("frame") != 7)))
    result = simgap.compare(dataset("road", (labels, predictions)), sim, explain=False, allow="same-data")
    assert {one.name: one.verdict for one in result.checks[1:]} == {"car": "equivalent", "truck": "different"}
    assert "These conditions overlap" in words(result.save("out").read_text())


@pytest.mark.parametrize("kid", [-0.004, 0.004])
def test_a_negative_kid_is_explained(kid):
    sides = (WORLD.but(frames=20).dataset(name, seed) for seed, name in enumerate(("road", "sim")))
    found = simgap.compare(*sides, explain=False).findings
    realism = Realism(sets=[SetRow("sim", "kid", "net", kid, None, None, 20, 20, 0.01, 0.02, 10)])
    findings = replace(found, realism=realism)
    for text in (words(render(findings, {})), as_text(summary(findings))):
        assert ("A KID below 0" in text) == (kid < 0)


def test_empty_columns_and_tables_are_left_out():
    rows = '<tr><td colspan="3">x</td></tr><tr><td>a</td><td>–</td><td></td></tr>'
    rows += "<tr><td>b</td><td></td><td>0</td></tr>"
    assert words(markup.table(rows, ["<name>", "empty", "zero"])) == "<name> zero x a b 0"
    assert markup.table("", ["name"]) == ""
    assert not markup.says_something('\n<p class="note"></p>\n') and markup.says_something("<p>0</p>")


def test_a_low_score_is_not_blamed_on_the_simulation_and_rows_are_a_table():
    (labels, found), (sim_labels, sim_found) = WORLD.tables(0), WORLD.but(lost=0.4).tables(1)
    checks = [{"name": "good", "min_score": 0.99, "margin": 0.9}, {"metric": "recall", "class": "car"}]
    result = simgap.compare(
        labels,
        {"rig": sim_labels},
        real_predictions=found,
        sim_predictions=sim_found,
        checks=checks,
        explain=False,
    )
    said = " ".join(repr(result).split())
    assert "it is different for recall of car. The real score is worse than required for good." in said
    assert "Improve the model for good" in said and "(recall)" not in said
    table = result.checks.to_polars()
    assert table.select("simulator", "class", "gap").rows() == [
        ("rig", one.class_, one.gap) for one in result.checks
    ]
    assert all("different" in text for text in (repr(result.checks), result.checks._repr_html_()))
    assert "(0, 0)" in repr(result.changes)
    assert repr(type(result.checks)(result.checks * 30)).count("rig") >= 30 * len(result.checks)
