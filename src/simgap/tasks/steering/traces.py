"""How does a steering model follow the driver over time?"""

from collections.abc import Iterator

import numpy as np

from simgap.core.comparison import REAL, Comparison, Number, Row
from simgap.tasks.steering.errors import ABSOLUTE_ERROR, Angles

# More would not be told apart on a page. The table of frames has them all.
MAX_FRAMES, MAX_SCENES = 700, 6


class TraceRow(Row, frozen=True):
    """A scene's first compared frames on one side, in shares of full lock."""

    domain: str
    frames: int
    recorded: list[float]
    predicted: list[float]
    # The places at which the footage jumps.
    breaks: list[int]
    # Over all its frames: the model's mean absolute error, and that of the best constant angle.
    error: Number
    constant_error: Number


def traces(comparison: Comparison[Angles]) -> Iterator[TraceRow]:
    for scene in (comparison.scenes[1:] or comparison.scenes)[:MAX_SCENES]:
        for domain, part, rows, side in (
            (REAL, scene.real, scene.frames.real, 0),
            (comparison.simulator, scene.sim, scene.frames.sim, 1),
        ):
            steps = np.diff(rows[:MAX_FRAMES])
            # Aligned laps skip a few frames all the time.
            jumps = (
                (steps < 0)
                | (steps > 10)
                | (np.diff(scene.frames.sampling_of(side).sequences[:MAX_FRAMES]) != 0)
            )
            yield TraceRow(
                *scene.key,
                domain,
                len(part),
                part.recorded[:MAX_FRAMES].round(3).tolist(),
                part.predicted[:MAX_FRAMES].round(3).tolist(),
                (np.flatnonzero(jumps) + 1).tolist(),
                part.measure(ABSOLUTE_ERROR).value,
                part.of_best_constant().mean_absolute,
            )
