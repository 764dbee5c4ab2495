"""Does the model behave alike on both sides: in its errors, its confidence and where it looks?"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from simgap.core.check import Verdict
from simgap.core.comparison import Comparison, Number, Row, Scene, for_scenes, percentiles, value_span
from simgap.core.examples import Example
from simgap.stats.classical import t_tests
from simgap.stats.gap import Measure

MEASURES = ("prediction_error", "confidence", "attention_error")


class BehaviourRow(Row, frozen=True):
    measure: str
    real: Number
    sim: Number
    gap: Number
    low: Number
    high: Number
    paired: bool
    # The mean absolute difference of paired frames.
    relative_error: Number
    # The 5th, 25th, 50th, 75th and 95th percentile: of `real`, `sim` and, if paired, `relative`.
    percentiles: dict[str, list[float]]
    # The paired t-test, or else Welch's. These three take frames as independent.
    t_test_p: Number
    cohens_d: Number
    power: Number
    # The scene's verdict, which rests on the chosen metric and not on this measure.
    verdict: Verdict


@dataclass(frozen=True)
class Behaviour:
    """For the real and the simulated side, each measure's value in every frame of the data set."""

    comparison: Comparison
    values: tuple[dict[str, np.ndarray], dict[str, np.ndarray]]
    # The frames that show where the model looks.
    examples: Sequence[Example] = ()

    def of(self, scene: Scene, measure: str) -> tuple[np.ndarray, np.ndarray]:
        real, sim = (
            values[measure][rows] if measure in values else np.full(len(rows), np.nan)
            for values, rows in zip(self.values, (scene.frames.real, scene.frames.sim), strict=True)
        )
        return real, sim


def observe(comparison: Comparison) -> Behaviour:
    return Behaviour(comparison, (comparison.real.behaviour(), comparison.sim.behaviour()))


def _gaps(behaviour: Behaviour, scene: Scene) -> Iterator[BehaviourRow]:
    weights = [part.frame_weight for part in scene.alike(scene.metric)]
    for measure in (one for one in MEASURES if all(one in side for side in behaviour.values)):
        real, sim = behaviour.of(scene, measure)
        sides = {"real": real, "sim": sim}
        if scene.paired:  # A frame counts only if both of its pair have a value.
            sides["relative"] = np.abs(sim - real)
            real[np.isnan(sides["relative"])] = sim[np.isnan(sides["relative"])] = np.nan
        if np.isnan(real).all() or np.isnan(sim).all():
            continue
        means = Measure.mean(real, weights[0]), Measure.mean(sim, weights[1])
        is_share = scene.metric.bounded and measure != "prediction_error"
        gap = scene.between(*means, span=value_span(real, sim), bounds=(0, 1 if is_share else np.inf))
        tests = t_tests(real, sim, paired=scene.paired)
        yield BehaviourRow(
            *scene.key,
            measure=measure,
            real=gap.real,
            sim=gap.sim,
            gap=gap.estimate,
            low=gap.low,
            high=gap.high,
            paired=scene.paired,
            relative_error=float(np.nanmean(sides["relative"])) if scene.paired else None,
            percentiles={name: percentiles(values) for name, values in sides.items()},
            t_test_p=tests.paired_t_p if scene.paired else tests.welch_p,
            cohens_d=tests.cohens_d,
            power=tests.power,
            verdict=scene.gap.verdict,
        )


def behaviour_gaps(behaviour: Behaviour) -> list[BehaviourRow]:
    """For each scene and measure, the gap mean(sim) - mean(real), with the interval of `Scene.between`."""
    return for_scenes(partial(_gaps, behaviour), behaviour.comparison.scenes)
