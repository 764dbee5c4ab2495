"""simgap.plan and simgap.estimate"""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Unpack

import polars as pl
from msgspec import structs
from numpy.typing import ArrayLike
from rich.console import Group

from simgap.api.estimating_runs import RunsPlan, estimate_runs, plan_runs
from simgap.api.keywords import CommonKeywords, EstimateKeywords, checked
from simgap.api.reading import for_each, how_to_read
from simgap.api.result import WithObjects
from simgap.bars import step
from simgap.core.dataset import Dataset
from simgap.core.options import ReadingOptions, StatedCheck, taken
from simgap.core.task import task_with_metric
from simgap.errors import InputError
from simgap.report.terminal import as_text
from simgap.workflows.domains import Data
from simgap.workflows.estimate import planning
from simgap.workflows.estimate.annotations import read_annotations
from simgap.workflows.estimate.findings import Answer, Findings
from simgap.workflows.estimate.plan_folder import LIST, classes_to_label, save_plan
from simgap.workflows.estimate.plan_record import Aims, PlanRecord, Settings, read_plan
from simgap.workflows.estimate.recording import open_recording
from simgap.workflows.estimate.replay import command
from simgap.workflows.estimate.request import Request
from simgap.workflows.estimate.run import run_estimate
from simgap.workflows.estimate.runs.beds import holds_runs
from simgap.workflows.estimate.studies import from_study, is_study_file
from simgap.workflows.estimate.view.page import plan_summary
from simgap.workflows.estimate.worth import Costs, Worth
from simgap.workflows.study import Models, Predictions, as_list, make_options, own_predictions


class Plan:
    """The frames to label. Save it: `estimate` needs it to know each frame's chance."""

    def __init__(
        self, record: PlanRecord, dataset: Dataset, earlier: PlanRecord | None, sources: dict[str, Any]
    ) -> None:
        # All that `plan.json` holds.
        self.record = record
        self.folder: Path | None = None
        self._dataset, self._earlier = dataset, earlier
        # The models and predictions as they were given. A stored plan starts no code and holds no tables.
        self._sources = sources

    def __len__(self) -> int:
        return len(self.record.labelled.rows)

    @cached_property
    def frames(self) -> pl.DataFrame:
        """Each `sequence` and `frame`: its copy's `name`, its `probability`, `image`, and if it is `new`."""
        rows = pl.Series(self.record.labelled.rows)
        old = rows.is_in(self._earlier.labelled.rows if self._earlier else [])
        return self.record.labelled.table().with_columns(self._dataset.frames["image"][rows], new=~old)

    def save(self, folder: str | Path) -> Path:
        """Write `plan.json`, the list and the images for CVAT into a new folder, and return the list."""
        out = Path(folder).expanduser()
        save_plan(out, self.record, self.frames, classes_to_label(self.record, self._dataset))
        self.folder = out
        return out / LIST

    def __rich__(self) -> Group:
        return plan_summary(self.record, self.folder)

    def __repr__(self) -> str:
        return as_text(self)


def _number(value: float | None) -> float:
    return math.nan if value is None else value


class Estimate(WithObjects[Findings]):
    """The model's score on the whole recording. What is undefined, or carries no promise, is NaN."""

    @property
    def estimate(self) -> float:
        return _number(self.findings.estimate)

    @property
    def low(self) -> float:
        return _number(self.findings.low)

    @property
    def high(self) -> float:
        return _number(self.findings.high)

    @property
    def labels_only(self) -> Answer:
        """From the same labels without any proxy. It has `estimate`, `low` and `high` too."""
        return self.findings.answers[0]

    @property
    def population(self) -> str:
        return self.findings.population

    @property
    def worth(self) -> Worth | None:
        return self.findings.worth

    @property
    def replay(self) -> str:
        return command(self.findings)

    @cached_property
    def frames(self) -> pl.DataFrame:
        """A row for each labelled frame, with its `image`, its `probability` and the metric as `value`."""
        return self._outcome.table("frames")

    @cached_property
    def objects(self) -> pl.DataFrame:
        """The match table of the labelled frames: a row for each hit, miss and false positive."""
        if "objects" not in self.findings.tables:
            raise InputError("this estimate was saved without its objects", "Run its replay again.")
        return self._outcome.table("objects")


def _record(given: Plan | str | Path | None) -> PlanRecord | None:
    return given.record if isinstance(given, Plan) else None if given is None else read_plan(given)


def _sources(
    earlier: Plan | str | Path | None, real: Data, model: Models | None, predictions: dict[str, Any]
) -> dict[str, Any]:
    """A plan from this program still has its functions and tables. They serve unless others are given."""
    if not isinstance(earlier, Plan) or predictions:
        return {"model": model, "predictions": predictions}
    sources = earlier._sources if model is None else earlier._sources | {"model": model}
    # The tables stay only if they are needed: for the plan's own models, on a recording that lacks them.
    known = model is None or (isinstance(model, str) and model in earlier._dataset.models)
    if not known or (isinstance(real, Dataset) and real.models):
        return sources | {"predictions": {}}
    return sources


def _one_recording(options: dict[str, Any]) -> dict[str, Any]:
    (reading,) = how_to_read(1, **taken(options, ReadingOptions))
    return options | reading


@step("Planning")
def plan(
    real: Data,
    *,
    labels: int | None = None,
    width: float | None = None,
    seed: int = 0,
    renders: int | None = None,
    extend: Plan | RunsPlan | str | Path | None = None,
    by: str | Sequence[str] | None = None,
    checks: Sequence[StatedCheck | Mapping[str, Any]] | None = None,
    run_code: bool = False,
    model: Models | None = None,
    predictions: Predictions | None = None,
    real_predictions: Predictions | None = None,
    **options: Unpack[CommonKeywords],
) -> Plan | RunsPlan:
    """Choose the frames of a recording to label, for a budget of `labels` or a `width` of the 95% interval.

    `real` is a path, a data set or a table, and no label of it is read. `extend` is an earlier plan, whose
    frames are kept. `renders` also lists so many frames to simulate. `model` and `predictions` (or
    `real_predictions`) are as in `compare`: the first is under test, and the others are second opinions.
    `model` may also name one whose predictions are there already. The labels are shared among the classes,
    and the checks of `by` and `checks`. A study file as `real` gives its real data, models and checks.
    Given a table of simulated runs, it chooses `labels` scenarios to drive for real.
    `simgap plan --help` explains every option.
    """
    given = _one_recording(checked(options, CommonKeywords))
    if holds_runs(real, given["task"]) or isinstance(extend, RunsPlan):
        unused = {
            "renders": renders,
            "by": by,
            "checks": checks,
            "predictions": predictions or real_predictions,
        }
        return plan_runs(real, labels, width, seed, extend, model, **unused, **given)
    planning.check_request(labels, width, renders, seed)
    earlier, check = _record(extend), partial(planning.check_budget, labels=labels, renders=renders)
    files = own_predictions(predictions) or own_predictions(real_predictions)
    settings, aims = (earlier.settings, earlier.aims) if earlier else (Settings(), Aims())
    if is_study_file(real):
        stated = from_study(Path(str(real)).expanduser(), run_code)
        real, aims = stated.real, stated.aims
        given = stated.options | {name: one for name, one in given.items() if name in options}
        model, files = (model, files) if model or files else (stated.model, stated.predictions)
    if by is not None or checks is not None:
        asked = make_options({"by": by, "checks": checks})
        aims = structs.replace(aims, by=asked.by or aims.by, checks=asked.checks or aims.checks)
    sources = _sources(extend, real, model, files)
    recording = open_recording(real, settings, check=check, **sources, **given).planned(earlier)
    record = planning.make_plan(recording, labels, width, renders, seed, earlier, aims)
    files = sources["predictions"] | record.settings.predictions
    return Plan(record, recording.dataset, earlier, sources | {"predictions": files})


@step("Estimating")
def estimate(
    real: Data,
    plan: Plan | RunsPlan | str | Path | None = None,
    *,
    annotations: Data | Sequence[Data] | None = None,
    finished: bool = False,
    model: Models | None = None,
    predictions: Predictions | None = None,
    real_predictions: Predictions | None = None,
    sim: Data | Sequence[Data] | None = None,
    sim_predictions: Predictions | None = None,
    pairs: str | Path | None = None,
    proxies: Mapping[str, ArrayLike] | None = None,
    width: float | None = None,
    label_cost: float | None = None,
    build_cost: float = 0,
    render_cost: float = 0,
    **options: Unpack[EstimateKeywords],
) -> Estimate:
    """The model's score on the whole recording, with a 95% interval, from the planned frames' labels alone.

    The labels are in `annotations`, or else in `real` itself. `finished` says that frames without boxes have
    no objects. `sim` holds simulated frames that are paired with real ones, and `proxies` any further
    numbers, one for each frame. With `width` it says how many labels that takes, and with the costs whether
    the simulation pays. The other options are those of `plan`, and by default have the plan's values.
    Given a table of real runs, `sim` is a table of simulated ones, or one for each test bed.
    """
    given = _one_recording(checked(options, EstimateKeywords))
    if holds_runs(real, given["task"]) or isinstance(plan, RunsPlan):
        unused: dict[str, Any] = {
            "predictions": predictions or real_predictions,
            "sim_predictions": sim_predictions,
            "pairs": pairs,
        }
        unused |= {
            "proxies": proxies,
            "label_cost": label_cost,
            "build_cost": build_cost,
            "render_cost": render_cost,
        }
        return Estimate(estimate_runs(real, plan, sim, annotations, width, model, **unused, **given))
    if len(sims := as_list(sim)) > 1:
        raise InputError("only tables of runs take several simulations", "Give --sim once.")
    sim = sims[0] if sims else None
    planning.check_width(width)
    if is_study_file(real):
        remedy = "Give the recording in its place. The plan holds the study's models and settings."
        raise InputError("estimate takes no study file", remedy, str(real))
    if sim is None and (sim_predictions is not None or pairs or label_cost is not None):
        raise InputError("costs, pairs and simulated predictions need a simulation", "Add --sim.")
    if label_cost is None and (build_cost or render_cost):
        raise InputError("the costs lack that of a label", "Add --label-cost.")
    costs = None if label_cost is None else Costs(float(label_cost), float(build_cost), float(render_cost))
    record, saved = _record(plan), plan.folder if isinstance(plan, Plan) else plan
    folder = Path(saved).expanduser().absolute() if saved else None
    settings, check = (record.settings, record.check_size) if record else (Settings(), id)
    task = given["task"] or settings.task or task_with_metric(given.get("metric"))
    labels = [read_annotations(one, folder, task) for one in as_list(annotations)]
    sources = _sources(plan, real, model, own_predictions(predictions) or own_predictions(real_predictions))
    recording = open_recording(real, settings, check=check, **sources, **given)
    (pairs,) = for_each(pairs, 1, "files of pairs", "simulation")
    width = width or (record.width if record else None)
    request = Request(
        record, folder, labels, finished, sim, sim_predictions, pairs, proxies or {}, width, costs
    )
    return Estimate(run_estimate(recording.planned(record), request))
