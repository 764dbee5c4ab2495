"""simgap.compare"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import polars as pl
from msgspec import structs

from simgap.api.keywords import CompareKeywords
from simgap.api.planned import with_plan
from simgap.api.reading import for_each, how_to_read, located_models
from simgap.api.result import WithObjects
from simgap.api.rows import Rows
from simgap.bars import step
from simgap.core.advice import Advice
from simgap.core.check import Check
from simgap.core.gaps import GapRow
from simgap.core.like_for_like import LikeForLikeRow
from simgap.core.options import Classes, ReadingOptions, parse_classes, taken
from simgap.core.task import task_with_input, task_with_metric
from simgap.data.memory import in_memory
from simgap.errors import InputError, some
from simgap.tasks.runs.formats.table import domains_in
from simgap.workflows import study as spec
from simgap.workflows.compare.changes import ChangeRow
from simgap.workflows.compare.findings import Findings
from simgap.workflows.compare.replay import study_file
from simgap.workflows.compare.run import run_study
from simgap.workflows.domains import Data, open_domain
from simgap.workflows.study import Models, Predictions, Study
from simgap.workflows.study_file import read_study

if TYPE_CHECKING:
    from simgap.api.estimating import Plan

Simulators = Data | Sequence[Data] | Mapping[str, Data]


class Result(WithObjects[Findings]):
    """What `compare` found."""

    @property
    def gaps(self) -> Rows[GapRow]:
        return Rows(self._outcome.findings.gaps)

    @property
    def passed(self) -> bool:
        """Whether every check is `equivalent`."""
        return self._outcome.findings.passed

    @property
    def checks(self) -> Rows[Check]:
        return Rows(self._outcome.findings.checks)

    @property
    def like_for_like(self) -> Rows[LikeForLikeRow]:
        """Each scene's gap on simulated objects and frames like the real ones."""
        return Rows(self._outcome.findings.like_for_like)

    @property
    def advice(self) -> Rows[Advice]:
        """What was tried, the largest effect first."""
        return Rows(self._outcome.findings.advice)

    @cached_property
    def weights(self) -> pl.DataFrame:
        """What each simulated object and frame weighs in the real mix."""
        if "weights" not in self._outcome.findings.tables:
            raise InputError("this result has no like-for-like gap", "Compare boxes, without --no-explain.")
        return self._outcome.table("weights")

    @property
    def changes(self) -> Rows[ChangeRow]:
        """With a `baseline`, each other model's change from it, for each check."""
        return Rows(self._outcome.findings.changes)

    @property
    def replay(self) -> str:
        return study_file(self._outcome.findings)

    @cached_property
    def frames(self) -> pl.DataFrame:
        """A row a frame, with the chosen metric as `value`."""
        return self._outcome.table("frames")

    @cached_property
    def objects(self) -> pl.DataFrame:
        """The match table: a row for each hit, miss, false positive and ignored prediction."""
        return self._outcome.table("objects")


def _told_task(
    metric: str | None, predictions: Mapping[str, Any], models: Sequence[tuple[str | None, spec.Model]]
) -> str | None:
    """The task that the metric asks for, or else the real predictions or a model."""
    return task_with_metric(metric) or task_with_input([*predictions.values(), *(one for _, one in models)])


def make_study(
    real: Data,
    sim: Simulators | None = None,
    *,
    model: Models | None = None,
    real_predictions: Predictions | None = None,
    sim_predictions: Predictions | None = None,
    classes: Classes | None = None,
    pairs: str | Path | Sequence[str | Path] | None = None,
    plan: "Plan | str | Path | None" = None,
    annotations: Data | Sequence[Data] | None = None,
    finished: bool = False,
    run_code: bool = False,
    **options: Any,
) -> Study:
    named = sim if isinstance(sim, Mapping) and not in_memory(sim) else {}
    within = [] if named or spec.as_list(sim) else domains_in(real)
    if within and (chosen := options.get("variation")):
        if chosen.lower() not in within[1:]:
            raise InputError(f"there is no simulator {chosen}", f"Choose from {some(within[1:])}.")
        within = [within[0], chosen.lower()]
    named = named or dict.fromkeys(within[1:], real)
    sims = list(named.values()) or spec.as_list(sim)
    models, parsed = located_models(model), parse_classes(classes or {}) or None
    reading = taken(options, ReadingOptions)
    if not sims:
        if not isinstance(real, str | Path) or Path(real).suffix.lower() != ".toml":
            remedy = (
                "Give REAL and SIM, a study file that ends in .toml, or runs with real in a column domain."
            )
            raise InputError("there is no simulated data", remedy)
        task = reading.pop("task", None)
        if real_predictions is not None or sim_predictions is not None or pairs or any(reading.values()):
            problem = "predictions, pairs, images, formats, legends and variations belong in the study file"
            raise InputError(problem, "State them there.", real)
        file = Path(real).expanduser()
        study = replace(read_study(file, options, run_code=run_code), file=file, run_code=run_code)
        told = _told_task(study.options.metric, study.domains[0][0].prediction_files, models or study.models)
        domains = [
            (structs.replace(domain, task=task or domain.task or told), data)
            for domain, data in study.domains
        ]
        study = replace(
            study, domains=domains, models=models or study.models, classes=parsed or study.classes
        )
        return with_plan(study, plan, annotations, finished)
    files = spec.share_predictions(real_predictions, sim_predictions, len(sims))
    reading["task"] = reading.get("task") or _told_task(options.get("metric"), files[0], models)
    settings = how_to_read(1 + len(sims), **reading)
    for own, given in zip(
        settings[1:], for_each(pairs, len(sims), "files of pairs", "simulators"), strict=True
    ):
        if given:
            own["pairs"] = given if given == spec.ALIGN else spec.absolute(given)
    for own, name in zip(settings, within, strict=False):
        own["variation"] = name
    domains = [
        open_domain(data, files[at], "sim" if at else "real", **settings[at])
        for at, data in enumerate([real, *sims])
    ]
    for at, name in enumerate(named, 1):
        domains[at] = structs.replace(domains[at][0], name=str(name)), domains[at][1]
    return with_plan(Study(domains, models, parsed, spec.make_options(options)), plan, annotations, finished)


@step("Comparing")
def compare(
    real: Data,
    sim: Simulators | None = None,
    *,
    model: Models | None = None,
    real_predictions: Predictions | None = None,
    sim_predictions: Predictions | None = None,
    pairs: str | Path | Sequence[str | Path] | None = None,
    plan: "Plan | str | Path | None" = None,
    annotations: Data | Sequence[Data] | None = None,
    finished: bool = False,
    run_code: bool = False,
    **options: Unpack[CompareKeywords],
) -> Result:
    """Compare a model's scores on real frames with those on one or more simulators' frames.

    `real` and `sim` are paths or data sets; a study file may stand for both. `model` is a name, a file or a
    callable, and `real_predictions` and `sim_predictions` are files or tables in its place. Give several
    simulators or models as a list, or as a mapping from their names.
    `classes` may be a mapping, such as `{"vehicle": ["car", "van"]}`.
    With a `plan`, only its frames count, and `annotations` and `finished` are as in `estimate`.
    `simgap compare --help` explains every option.
    """
    study = make_study(
        real,
        sim,
        model=model,
        real_predictions=real_predictions,
        sim_predictions=sim_predictions,
        pairs=pairs,
        plan=plan,
        annotations=annotations,
        finished=finished,
        run_code=run_code,
        **options,
    )
    return Result(run_study(study))
