"""Where the parts of the task `runs` lie."""

from functools import cached_property
from typing import TYPE_CHECKING

from simgap.core.metric import Metric
from simgap.core.options import Options
from simgap.core.task import Task

if TYPE_CHECKING:
    from simgap.core.pictures import Pictures
    from simgap.core.reading import Reading
    from simgap.core.scoring import Scoring
    from simgap.core.sections import Sections


class Runs(Task):
    name = "runs"
    holds_results = True

    @cached_property
    def reading(self) -> "Reading":
        from simgap.tasks.runs.reading import RunsReading

        return RunsReading()

    @cached_property
    def scoring(self) -> "Scoring":
        from simgap.tasks.runs.scoring import RunsScoring

        return RunsScoring()

    @cached_property
    def sections(self) -> "Sections":
        from simgap.tasks.runs.sections import RunsSections

        return RunsSections()

    @cached_property
    def pictures(self) -> "Pictures":
        from simgap.tasks.runs.pictures import RunsPictures

        return RunsPictures()

    def metric(self, name: str) -> Metric:
        from simgap.tasks.runs.metrics import metric_named

        return metric_named(name)

    def settled(self, options: Options) -> Options:
        """The default metric and margin depend on the table, so the scoring settles them."""
        return options
