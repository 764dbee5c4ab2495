import math

import numpy as np
import pytest

from simgap.simulate.frames import BACKGROUND
from simgap.simulate.track import FULL_LOCK, HALF_WIDTH, LOOK_AHEAD, WHEELBASE, Drive, Look, Track


@pytest.fixture(scope="module")
def track():
    return Track()


@pytest.mark.parametrize("number", [0, 90, 200, 287])
def test_holding_the_angle_leads_to_the_lanes_middle(track, number):
    state = track.state(Drive(seed=1), number)
    position, heading = state.position.copy(), state.heading
    for _ in range(round(LOOK_AHEAD / 0.01)):
        heading -= 0.01 * math.tan(state.angle * FULL_LOCK) / WHEELBASE
        position += 0.01 * np.array([math.cos(heading), math.sin(heading)])
    assert track.line.distance_from(position) < 0.2


def test_the_drive_stays_on_the_road_and_turns_both_ways(track):
    states = [track.state(Drive(), number) for number in range(600)]
    assert max(track.line.distance_from(state.position) for state in states) < HALF_WIDTH / 2
    assert (np.diff([state.distance for state in states]) > 0.5).all()
    angles = [state.angle for state in states]
    assert -1 < min(angles) < -0.3 and 0.3 < max(angles) < 1


def test_masks_fit_the_pixels_and_the_road_bends_the_way_of_the_angle(track):
    road = [BACKGROUND.index(name) for name in ("road", "marking")]
    numbers = sorted(range(0, 280, 4), key=lambda number: track.state(Drive(), number).angle)
    for number, side in ((numbers[0], -1), (numbers[-1], 1)):
        frame = track.frame(Drive(), number)
        green = frame.image[..., 1].astype(int) - frame.image[..., 2]
        assert (
            np.median(green[frame.classes == BACKGROUND.index("ground")])
            > 20
            > np.median(green[frame.classes == road[0]])
        )
        assert side * (np.nonzero(np.isin(frame.classes, road)[50:60])[1].mean() - 80) > 10


def test_a_look_changes_the_pixels_and_not_the_road(track):
    first, second = (one.frame(Drive(), 5) for one in (track, Track(Look(road=(0.4, 0.3, 0.2)))))
    assert np.array_equal(first.classes, second.classes) and not np.array_equal(first.image, second.image)
    assert np.array_equal(first.image, track.frame(Drive(), 5).image)
