import json

import pytest
from msgspec.structs import replace

import simgap
from simgap.cli import main
from simgap.simulate import demo

BRIGHT_SPOTS = """
import cv2

def detect(images):
    for image in images:
        _, _, spots, _ = cv2.connectedComponentsWithStats((image.min(axis=2) > 150).astype("uint8"))
        boxes = [(x, y, x + width, y + height) for x, y, width, height, _ in spots[1:40]]
        yield boxes, [0.5] * len(boxes), ["car"] * len(boxes)
"""


def test_simulate_takes_conditions_either_way_and_says_what_it_did(scene_file, tmp_path, capsys):
    command = ["simulate", str(scene_file()), "--frames", "2", "--seed", "4", "--out", str(tmp_path / "out")]
    assert main([*command, "--condition", "fog,night", "--condition", "day"]) == 0
    dataset = simgap.read(tmp_path / "out")
    assert set(dataset.frames["scene"]) == {"day", "fog", "night"}
    assert f"6 frames with {len(dataset.boxes)} vehicles" in capsys.readouterr().out
    assert main([*command, "--condition", "day,fog,night"]) == 0
    assert "6 were there" in capsys.readouterr().out


@pytest.mark.parametrize(
    "command",
    [
        ["simulate", "nowhere.toml"],
        ["simulate", "crossing", "--frames", "0"],
        ["clone", "nowhere"],
        ["simulate", "track", "--boxes", "whole"],
    ],
)
def test_bad_input_exits_with_2_and_writes_nothing(command, tmp_path, capsys):
    assert main([*command, "--out", str(tmp_path / "out")]) == 2
    assert capsys.readouterr().err.startswith("Error: ")
    assert not (tmp_path / "out").exists()


def test_the_demo_reports_each_scene_and_says_what_was_planted(scene_file, tmp_path, monkeypatch):
    for name, scene in demo.SCENES.items():
        monkeypatch.setitem(demo.SCENES, name, replace(scene, place=str(scene_file()), frames=3))
    monkeypatch.setattr(demo, "SIZE", (160, 60))
    (tmp_path / "spots.py").write_text(BRIGHT_SPOTS)
    assert main(["demo", "--model", f"{tmp_path / 'spots.py'}:detect", "--out", str(tmp_path / "out")]) == 0
    result = json.loads((tmp_path / "out/result.json").read_text())
    assert {row["scene"] for row in result["gaps"]} == {"all", *demo.SCENES}
    report = (tmp_path / "out/report.html").read_text()
    assert "side is not real" in report
    assert all(scene.planted.describe() in report for scene in demo.SCENES.values())
