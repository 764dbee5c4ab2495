"""All that a study found: the content of `result.json`."""

import msgspec

from simgap.core.behaviour import BehaviourRow
from simgap.core.examples import Example
from simgap.core.gallery import Gallery
from simgap.realism.analysis import Realism
from simgap.tasks.detection.findings import DetectionFindings
from simgap.tasks.detection3d.findings import BoxErrorRow
from simgap.tasks.runs.findings import RunFindings
from simgap.tasks.steering.traces import TraceRow
from simgap.tasks.tracking.findings import TrackingRow
from simgap.workflows.compare.calibration import Calibration
from simgap.workflows.compare.changes import ChangeRow
from simgap.workflows.compare.choosing.choice import Choice, ShareRow
from simgap.workflows.compare.performance import TestRow
from simgap.workflows.compare.ranking import Ranking


class Findings(DetectionFindings, frozen=True, kw_only=True, tag="compare"):
    """Every task's lists are there, so that a reader of `result.json` need not ask for the task.

    Detection's come from a base class, since they stand at the top level and its code needs their type.
    """

    TABLES = ("frames", "objects", "weights", "calibration")

    traces: list[TraceRow] = msgspec.field(default_factory=list)
    box_errors: list[BoxErrorRow] = msgspec.field(default_factory=list)
    runs: RunFindings | None = None
    tracking: list[TrackingRow] = msgspec.field(default_factory=list)
    classical_tests: list[TestRow]
    rankings: list[Ranking]
    changes: list[ChangeRow] = msgspec.field(default_factory=list)
    calibrations: list[Calibration] = msgspec.field(default_factory=list)
    examples: list[Example]
    galleries: list[Gallery] = msgspec.field(default_factory=list)
    behaviour: list[BehaviourRow]
    realism: Realism | None = None
    # For each model, and each simulator that has candidates.
    choices: list[Choice]
    shares: list[ShareRow]

    @property
    def tables(self) -> tuple[str, ...]:
        optional = {"weights": self.like_for_like, "calibration": self.calibrations}
        return tuple(name for name in self.TABLES if optional.get(name, True))

    @property
    def candidates(self) -> set[str]:
        return {one.name for choice in self.choices for one in choice.standings if one.name != choice.source}
