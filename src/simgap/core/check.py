"""A check, and the doubts that can leave it untested."""

import math
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import msgspec
from msgspec.structs import replace

from simgap.core.comparison import Scene, at_most
from simgap.core.further_data import FurtherData
from simgap.core.options import Options, Side
from simgap.core.scenes import ALL
from simgap.stats.gap import Gap

Verdict = Literal["equivalent", "different", "inconclusive", "untested"]
# The worst comes first.
VERDICTS: tuple[Verdict, ...] = ("different", "untested", "inconclusive", "equivalent")


class Check(msgspec.Struct, frozen=True, kw_only=True, rename={"class_": "class"}):
    """One metric, for one model and simulator, on one subset of the data, against one margin."""

    name: str
    simulator: str
    # None for the order of several models.
    model: str | None
    # Only for the check of a change: `real` and `sim` are then the model's score minus this one's.
    baseline: str | None = None
    scene: str = ALL
    class_: str | None = None
    where: str | None = None
    metric: str
    # Only where the check has its own.
    iou: float | None = None
    confidence: float | None = None
    basis: str = "as-is"
    side: Side = "both"
    real: float | None = None
    sim: float | None = None
    gap: float | None = None
    low: float | None = None
    high: float | None = None
    margin: float | None
    # With a `min_score`, the verdict is the worse of the gap's and that of the real score's interval.
    min_score: float | None = None
    real_low: float | None = None
    real_high: float | None = None
    gap_verdict: Verdict | None = None
    score_verdict: Verdict | None = None
    verdict: Verdict
    # Whole sentences on why, where the figures do not say it.
    reason: str | None = None
    # For an inconclusive gap: the smallest margin that would pass, and the data that would give a verdict.
    further_data: FurtherData | None = None

    @classmethod
    def unscored(cls, simulator: str, model: str | None, options: Options) -> "Check":
        """The check of all frames together, before anything is known of it."""
        return cls(
            name=ALL,
            simulator=simulator,
            model=model,
            metric=options.metric,
            basis=options.basis,
            side=options.side,
            margin=options.margin,
            min_score=options.min_score,
            verdict="untested",
        )

    @classmethod
    def of(cls, scene: Scene, class_: str | None = None, gap: Gap | None = None) -> "Check":
        """`scene` holds only the objects of `class_`, if that is given. `gap` is by default its own."""
        further = scene.further_data_for(gap) if gap else scene.further_data
        gap, name = gap or scene.gap, scene.name
        if class_:
            name = class_ if scene.name == ALL else f"{class_} in {scene.name}"
        check = cls(
            name=name,
            simulator=scene.key[0],
            model=scene.key[1],
            scene=scene.name,
            class_=class_,
            metric=scene.metric.name,
            real=gap.real,
            sim=gap.sim,
            gap=gap.estimate,
            low=gap.low,
            high=gap.high,
            side=scene.side,
            margin=scene.margin,
            verdict=gap.verdict,
            further_data=further,
        )
        return check if scene.min_score is None else _with_score(check, scene, scene.min_score)

    def noting(self, *sentences: str | None) -> "Check":
        return replace(self, reason=" ".join(filter(None, [self.reason, *sentences])) or None)

    @property
    def subject(self) -> str | None:
        """Its class, its scene or its filter, unless it is about all of the data."""
        return self.name if self.where else self.class_ or (None if self.scene == ALL else self.scene)


def _with_score(check: Check, scene: Scene, required: float) -> Check:
    """Also demands that the whole interval of the real score is at least as good as `required`."""
    (low, high), metric = scene.real_interval, scene.metric
    metric.require_direction("--min-score")
    verdict = at_most(-high, -low, -required) if metric.higher_is_better else at_most(low, high, required)
    value, reason = scene.measures[0].value, None
    if verdict != "equivalent" and not math.isnan(value):
        way = "below the required" if metric.higher_is_better else "above the allowed"
        reason = (
            f"The real {metric.title} is {value:.3g} (95% interval {low:.3g} to {high:.3g}), "
            f"which {'is' if verdict == 'different' else 'may be'} {way} {required:g}."
        )
    return replace(
        check,
        min_score=required,
        real_low=low,
        real_high=high,
        gap_verdict=check.verdict,
        score_verdict=verdict,
        verdict=min(check.verdict, verdict, key=VERDICTS.index),
        reason=reason,
        further_data=None if verdict == "different" else check.further_data,
    )


class Waiver(msgspec.Struct, frozen=True):
    """A doubt that the user set aside with `--allow`."""

    simulator: str
    model: str | None
    doubt: str
    finding: str


@dataclass(frozen=True)
class Doubt:
    """Why the data cannot speak to some checks."""

    # One of `options.DOUBTS`.
    name: str
    finding: str
    remedy: str
    # The scene or class that it is about. `--allow NAME=SUBJECT` waives it for that one alone.
    subject: str | None = None
    # A doubt about one scene also taints what is pooled from it.
    scene: str | None = None

    @property
    def reason(self) -> str:
        return f"{self.finding} {self.remedy}, or add --allow {shlex.quote(self._waiver)} to accept this."

    @property
    def _waiver(self) -> str:
        return f"{self.name}={self.subject}" if self.subject else self.name

    def taints(self, scene: str) -> bool:
        return self.scene is None or scene in (self.scene, ALL)

    def is_waived(self, allowed: Iterable[str]) -> bool:
        return any(given.lower() in (self.name, self._waiver.lower()) for given in allowed)


class Checklist:
    """Gathers a run's checks, and records the doubts that were waived."""

    def __init__(self, allowed: Sequence[str]) -> None:
        self.allowed, self.checks, self.waivers = allowed, list[Check](), list[Waiver]()

    def _stands(self, doubt: Doubt, check: Check) -> bool:
        if not doubt.is_waived(self.allowed):
            return True
        waiver = Waiver(check.simulator, check.model, doubt.name, doubt.finding)
        if waiver not in self.waivers:
            self.waivers.append(waiver)
        return False

    def add(self, check: Check, doubts: Iterable[Doubt] = ()) -> None:
        """The check keeps its figures, but is `untested` if a doubt about it stands."""
        standing = [doubt for doubt in doubts if doubt.taints(check.scene) and self._stands(doubt, check)]
        self.checks.append(
            replace(check, verdict="untested", reason=standing[0].reason, further_data=None)
            if standing
            else check
        )

    def add_missing(self, check: Check, doubt: Doubt) -> None:
        """For real data with nothing to compare it with. Once that is waived, no check is left."""
        if self._stands(doubt, check):
            self.checks.append(replace(check, verdict="untested", reason=doubt.reason))


def worst_verdict(checks: Iterable[Check]) -> Verdict:
    """With no check at all, nothing was tested."""
    return min((check.verdict for check in checks), key=VERDICTS.index, default="untested")


# Less real data than this share cannot move a score by more than the default margin, whatever it holds.
MAX_LEFT_OUT = 0.05


def missing_predictions(finding: str, scene: str) -> Doubt:
    return Doubt(
        "missing-predictions", finding, "Run the model on every frame", scene=None if scene == ALL else scene
    )
