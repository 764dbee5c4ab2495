"""A task, such as detection or steering. All that differs between tasks lies behind this one class."""

import difflib
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from simgap.core.metric import Metric
from simgap.core.options import Options
from simgap.errors import InputError

if TYPE_CHECKING:
    from simgap.core.estimation import Estimation
    from simgap.core.models import Models
    from simgap.core.pictures import Pictures
    from simgap.core.reading import Reading
    from simgap.core.scoring import Scoring
    from simgap.core.sections import Sections


class Task(ABC):
    """Its parts are properties, so that each can import its libraries on first use."""

    name: str
    # The metrics that ask for this task, where the files alone would be read as another's.
    telling_metrics: tuple[str, ...] = ()
    # The values of `--protocol` that it knows.
    protocols: tuple[str, ...] = ()
    # Whether a data set's own files hold its models' results, so that it takes no predictions.
    holds_results = False

    @property
    @abstractmethod
    def reading(self) -> "Reading": ...

    @property
    @abstractmethod
    def scoring(self) -> "Scoring": ...

    @property
    def sections(self) -> "Sections":
        from simgap.core.sections import Sections

        return Sections()

    @property
    def models(self) -> "Models":
        raise InputError(f"simgap cannot run models for {self.name}", "Give their predictions instead.")

    @property
    def estimation(self) -> "Estimation":
        from simgap.core.estimation import Estimation

        return Estimation()

    @property
    def pictures(self) -> "Pictures":
        from simgap.core.pictures import Pictures

        return Pictures()

    def tells(self, path: Path) -> bool:
        """Whether this model, or these predictions, can only be of this task."""
        return False

    def metric(self, name: str) -> Metric:
        """The default of `--metric` stands for the task's own default."""
        metrics = {metric.name: metric for metric in self.scoring.metrics}
        if name not in (*metrics, Options.metric):
            known = [*metrics, *(one for task in tasks().values() for one in task.telling_metrics)]
            remedy = f"Choose from {', '.join(metrics)}."
            if other := task_with_metric(name):
                remedy = f"Add --task {other}."
            elif close := difflib.get_close_matches(name, known, 1, 0.75):
                remedy = f"Did you mean {close[0]}? {remedy}"
            raise InputError(f"{name} is no metric of {self.name}", remedy)
        return metrics.get(name, self.scoring.metrics[0])

    def settled(self, options: Options) -> Options:
        """With this task's metric and margin in place of the defaults."""
        if options.protocol and options.protocol not in self.protocols:
            remedy = f"Choose from {', '.join(self.protocols)}." if self.protocols else "Drop --protocol."
            raise InputError(f"{options.protocol} is no protocol of {self.name}", remedy)
        metric = self.metric(options.metric)
        return replace(options, metric=metric.name, margin=metric.margin_on((), options.margin))


class OfTask(Protocol):
    """A data set, a plan or a result."""

    @property
    def task(self) -> str: ...


@cache
def tasks() -> dict[str, Task]:
    """Every task by name, to which a program may add. The built-in ones load on first use."""
    return {task.name: task for task in import_module("simgap.tasks").BUILT_IN}


def task_named(name: str) -> Task:
    if name not in tasks():
        raise InputError(f"there is no task {name}", f"Choose from {', '.join(tasks())}, or upgrade simgap.")
    return tasks()[name]


def task_of(owner: OfTask) -> Task:
    return task_named(owner.task)


def task_with_metric(name: str | None) -> str | None:
    """Boxes serve several tasks, so a metric such as hota or ap-3d says which is meant."""
    return next((task.name for task in tasks().values() if name in task.telling_metrics), None)


def task_with_input(inputs: Iterable[object]) -> str | None:
    """Images beside masks also serve other tasks, so a model or its predictions may say which is meant."""
    paths = [Path(one) for one in inputs if isinstance(one, str | Path) and os.path.isdir(one)]  # noqa: PTH112
    return next((task.name for task in tasks().values() if any(map(task.tells, paths))), None)


class Configured(OfTask, Protocol):
    @property
    def options(self) -> Options: ...


def metric_of(result: Configured) -> Metric:
    return task_of(result).metric(result.options.metric)
