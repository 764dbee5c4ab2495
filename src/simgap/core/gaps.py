"""The gap of each scene, with its interval and the frames that it rests on."""

from collections.abc import Iterator

import numpy as np

from simgap.core.check import Verdict
from simgap.core.comparison import Comparison, Number, Row, Scene


class GapRow(Row, frozen=True):
    metric: str
    real: Number
    sim: Number
    gap: Number
    low: Number
    high: Number
    verdict: Verdict
    paired: bool
    real_frames: int
    sim_frames: int
    real_effective_frames: float
    sim_effective_frames: float
    real_sequences: int
    sim_sequences: int
    # What the interval is about.
    population: str
    # The lower end of the further real frames that give an inconclusive gap an 80% chance of a verdict.
    more_frames: int | None
    classes_left_out: list[str]


def _population(scene: Scene, sequences: list[int]) -> str:
    if own := scene.real.population:
        return own
    scenes = scene.frames.sampling_of(0).scenes
    if scenes is not None and np.ptp(scenes) and not scene.frames.scenes_vary:
        return "more footage of these scenes, in the real mix"
    return "more sequences like these" if max(sequences) > 1 else "more footage like this sequence"


def gaps(comparison: Comparison) -> Iterator[GapRow]:
    classes = list(comparison.real.classes)
    for scene in comparison.scenes:
        gap, metric = scene.gap, scene.metric
        sequences = [scene.frames.sampling_of(side).sequence_count for side in (0, 1)]
        further = scene.further_data
        more = (further.least - 1) * further.frames if further and further.least else None
        yield GapRow(
            *scene.key,
            metric=metric.name,
            real=gap.real,
            sim=gap.sim,
            gap=gap.estimate,
            low=gap.low,
            high=gap.high,
            verdict=gap.verdict,
            paired=comparison.pairing.pairs is not None,
            real_frames=scene.real.count,
            sim_frames=scene.sim.count,
            real_effective_frames=gap.real_effective_frames,
            sim_effective_frames=gap.sim_effective_frames,
            real_sequences=sequences[0],
            sim_sequences=sequences[1],
            population=_population(scene, sequences),
            more_frames=None if more is None else max(int(float(f"{min(more, 1e12):.2g}")), 10),
            classes_left_out=[
                classes[at] for at in scene.real.unshared_classes(scene.sim) if metric.over_classes
            ],
        )
