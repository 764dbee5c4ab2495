"""The manual's jobs as they are written, on made-up data. The command line and Python must agree."""

from pathlib import Path

import pytest
import toy
from manual import commands, examples
from planted import World
from planted3d import Drive

import simgap
from simgap.cli import main


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def follow(job):
    """The commands' exit statuses, and the names that the Python leaves."""
    statuses, names = [main(words) for words in commands("tutorial.md", job)], {"simgap": simgap}
    exec("".join(examples("tutorial.md", "python", job)), names)
    return statuses, names


def write_detections(**worlds):
    """v1 is v2 without its weaker predictions."""
    for seed, (side, world) in enumerate(worlds.items()):
        labels, found = world.tables(seed)
        Path(side).mkdir()
        labels.write_csv(f"{side}/labels.csv")
        found.write_csv(f"v2-{side}.csv")
        found.gather_every(2).write_csv(f"v1-{side}.csv")


def test_gating_a_release():
    job = "Gate a release of two detectors"
    write_detections(kitti=World(frames=150), carla=World(frames=150))
    Path("release.toml").write_text(*examples("tutorial.md", "toml", job))
    statuses, names = follow(job)
    assert statuses == [0, 0] and names["release"].passed
    assert simgap.load("release").checks == names["release"].checks
    assert [change.direction for change in names["release"].changes] == ["same"] * 2


def test_finding_the_cause():
    write_detections(kitti=World(frames=150, smallest=35), carla=World(frames=150))
    statuses, names = follow("Find why CARLA differs from KITTI")
    assert statuses == [0]
    assert [row.options for row in simgap.load("why").advice] == [row.options for row in names["why"].advice]
    assert "labels" in [row.cause for row in names["why"].advice]
    assert Path("misses.png").exists()


def test_comparing_runs_and_estimating_from_few():
    statuses, names = follow("Compare closed-loop runs")
    assert statuses + [main(words) for words in commands("runs.md")] == [0] * 5
    demo, mean, tail, estimate = map(simgap.load, ("collisions", "mean", "tail", "estimate"))
    assert [(one.name, one.verdict) for one in demo.checks[1:]] == [
        ("dry", "equivalent"),
        ("wet", "different"),
    ]
    assert mean.checks == names["mean"].checks
    assert mean.passed and mean.findings.runs.tails and not tail.passed
    assert estimate.low < mean.checks[0].real < estimate.high
    assert estimate.estimate == pytest.approx(mean.checks[0].real, abs=0.1)


def test_judging_by_range():
    for seed, files in enumerate([("road.csv", "road-found.csv"), ("lidar-sim.csv", "lidar-found.csv")], 1):
        for table, file in zip(Drive(frames=100).tables(seed), files, strict=True):
            table.write_csv(file)
    statuses, names = follow("Judge a 3D detector by range")
    assert statuses == [0]
    assert simgap.load("range").checks == names["ranges"].checks
    assert len(names["ranges"].checks) == 5


def with_toy(page):
    return [
        [word.replace("facebook/detr-resnet-50", toy.MODEL) for word in words] for words in commands(page)
    ]


def test_fitting_a_camera():
    toy.write_sides(Path(), 40)
    assert [main(words) for words in with_toy("translation.md")] == [0] * 3
    assert simgap.load("closed").findings.candidates == {"with-camera"}


def test_planning_and_estimating(capsys):
    toy.write_blocks(Path("drives"), 110, haze=0.9)
    plan, estimate = with_toy("labels.md")
    estimate[estimate.index("export.zip")] = "drives/labels.csv"
    assert main(plan) == 0
    # Unlike DETR, the toy is code, which a plan never starts.
    assert main(estimate) == 2 and "runs code" in capsys.readouterr().err
    assert main([*estimate, "--model", toy.MODEL]) == 0
    found, truth = simgap.load("estimate"), simgap.compare("drives", "drives", model=toy.MODEL).gaps[0].real
    assert found.low < truth < found.high
