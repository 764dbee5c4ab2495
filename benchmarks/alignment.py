"""How often automatic alignment is within two frames of the truth, on simulated laps.

    python benchmarks/alignment.py

Each lap has its own speed, start, weaving and look, and is aligned with a plain one. A frame that gets no
twin counts as wrong. Exits with 1 if a lap with the same surroundings is under 90%.
"""

import argparse
import sys

import numpy as np

from simgap.images.alignment import align, describe
from simgap.images.effects import Effects
from simgap.simulate.scene import CONDITIONS, Condition
from simgap.simulate.track import Drive, Look, Track

POOR_CAMERA = Effects(blur=0.8, vignette=0.4, noise=0.04, colour=(1.1, 1, 0.85), jpeg=50)
REPAINTED = {"road": (0.32, 0.3, 0.27), "ground": (0.3, 0.22, 0.12), "centre_line": (1, 1, 1), "scenery": 5}
# The look, the light, metres a frame, and whether trees and houses stand where they do on the plain lap.
LAPS = {
    "repainted, overcast, poor camera": (
        Look(**REPAINTED),
        Condition(cloud=1, effects=POOR_CAMERA),
        1.5,
        True,
    ),
    "repainted, low sun": (Look(**REPAINTED), Condition(sun=(120, 25)), 0.8, True),
    "night and rain": (Look(scenery=6), CONDITIONS["night-rain"], 1.3, True),
    "repainted, other surroundings": (
        Look(**REPAINTED, places=7),
        Condition(effects=POOR_CAMERA),
        1.25,
        False,
    ),
}


def lap(track, drive, condition):
    """The descriptions of one lap's frames, and how far along the track each is."""
    numbers = range(round(track.line.length / drive.pace))
    frames = [describe(track.frame(drive, number, condition).image) for number in numbers]
    return np.array(frames), np.array([track.state(drive, number).distance for number in numbers])


def errors(first, second, length):
    """In frames of the second lap, for each frame of the first whose place it passes. NaN for no twin."""
    apart = np.abs((first[1][:, None] - second[1] + length / 2) % length - length / 2)
    found, frames = np.rint(align(first[0], second[0]).places), len(second[1])
    # Where the lap's end overlaps its start, a place has two true frames.
    true = apart <= np.minimum(apart.min(1, keepdims=True) + 1e-9, np.diff(second[1]).max())
    true |= apart < np.gradient(second[1]) / 2
    distances = np.where(true, np.abs(found[:, None] - np.arange(frames)), np.inf).min(1)
    return distances[true.any(1)]


def main(seed):
    track, passed = Track(), True
    plain = lap(track, Drive(seed), Condition())
    for number, (name, (look, condition, pace, same_places)) in enumerate(LAPS.items(), 1):
        other = lap(Track(look), Drive(seed + number, pace, 70 * number), condition)
        shares = [np.mean(errors(*laps, track.line.length) <= 2) for laps in ((plain, other), (other, plain))]
        print(f"{name}, {pace} times the speed: {shares[0]:.1%}, and {shares[1]:.1%} the other way")
        passed &= min(shares) >= 0.9 or not same_places
    foreign = lap(Track(Look(places=8), shape=2), Drive(seed + 9, 1.3), Condition())
    print(f"another track: {np.mean(~np.isnan(align(plain[0], foreign[0]).places)):.1%} given a twin")
    return passed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--seed", type=int, default=100)
    sys.exit(0 if main(parser.parse_args().seed) else 1)
