"""Kernels give the same as plain Python and compiled, and only little work is interpreted."""

import msgspec
import numpy as np
import pytest
from planted import World
from planted3d import Drive
from planted_tracks import recording
from planted_video import Video

import simgap
from simgap.runtime import jit
from simgap.tasks.detection import kernels

SIDES = {
    "map": lambda seed: [one.drop("track", strict=False) for one in World(60, objects=2).tables(seed)],
    "ap-3d": Drive(frames=30).tables,
    "hota": lambda seed: recording(seed, Video(frames=40)),
}


@pytest.mark.parametrize("metric", SIDES)
def test_a_comparison_is_the_same_either_way(metric, monkeypatch):
    (real, real_found), (sim, sim_found), found = SIDES[metric](0), SIDES[metric](1), []
    for steps in (10**9, 0):
        monkeypatch.setattr(jit, "steps_left", steps)
        result = simgap.compare(
            real, sim, real_predictions=real_found, sim_predictions=sim_found, metric=metric
        )
        assert 0 < jit.steps_left < steps or not steps
        found.append(msgspec.json.encode(msgspec.structs.replace(result.findings, created="")))
    assert found[0] == found[1]


@pytest.mark.parametrize(("frames", "interpreted"), [(1000, True), (1, False)])
def test_a_crowded_frame_is_not_interpreted(frames, interpreted, monkeypatch):
    monkeypatch.setattr(jit, "steps_left", 10**9)
    boxes, frame = np.tile([0.0, 0, 9, 9], (1000, 1)), np.arange(1000, dtype=np.int32) % frames
    kernels.nearest(boxes, np.linspace(0, 1000, frames + 1, dtype=np.int64), boxes, frame)
    assert bool(jit.steps_left) == interpreted
