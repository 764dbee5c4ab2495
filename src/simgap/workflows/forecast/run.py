"""Scores new models on the validated simulation, as the validation did, and forecasts each of its checks."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from simgap.core.check import Check, Checklist, Doubt, Waiver
from simgap.core.dataset import Dataset
from simgap.core.metric import Metric
from simgap.core.options import Options
from simgap.core.record import IN_PYTHON, ModelUsed, Outcome
from simgap.core.requirements import refuse_min_score
from simgap.core.task import task_of
from simgap.errors import InputError
from simgap.runtime import cluster
from simgap.workflows.compare.calibration import Score
from simgap.workflows.forecast.findings import Findings, ForecastRow
from simgap.workflows.forecast.rows import declined, forecast_row, gate
from simgap.workflows.forecast.scorer import Scorer
from simgap.workflows.forecast.validation import Validation
from simgap.workflows.load import Loaded, check_images, judged, open_models, run_models
from simgap.workflows.provenance import describe, library_versions
from simgap.workflows.study import Model, Study


def _bounded(metric: Metric, dataset: Dataset, scores: list[Score]) -> Metric:
    """Only the data shows that a user's column is a rate. A column without values stops here."""
    validated = (value for one in scores for value in (one.real, one.sim) if value is not None)
    if metric.has_units and not metric.has_units([dataset]) and all(0 <= one <= 1 for one in validated):
        return replace(metric, bounds=(0, 1))
    return metric


def _forecasts(scorer: Scorer, about: list[Doubt], waivers: list[Waiver]) -> Iterator[ForecastRow]:
    """`about` are the doubts about the model's results as a whole. Those that are waived join `waivers`."""
    validation, task = scorer.validation, task_of(scorer.dataset)
    for position, calibrated in enumerate(validation.calibration.checks):
        check = validation.check(calibrated.name, calibrated.metric)
        metric = _bounded(task.metric(check.metric), scorer.dataset, calibrated.scores)
        row = ForecastRow(
            name=check.name,
            model=scorer.model,
            scene=check.scene,
            class_=check.class_,
            where=check.where,
            metric=check.metric,
        )
        if (found := scorer.value(position, calibrated, check)) is None:
            yield declined(row, f"The simulated data lacks what {check.name} was validated on.")
            continue
        checklist = Checklist(scorer.options.allow)
        checklist.add(structs.replace(check, model=scorer.model, reason=None), [*about, *found[1]])
        waivers += (one for one in checklist.waivers if one not in waivers)
        if reason := checklist.checks[0].reason:
            yield declined(row, reason)
        else:
            row = structs.replace(row, sim=found[0])
            yield forecast_row(row, calibrated.scores, metric, check.margin or 0)


def _gates(rows: list[ForecastRow], validation: Validation, min_score: float | None) -> Iterator[Check]:
    """`min_score` is for the metric of the first check, and gives way to a stated check's own minimum."""
    for row in rows:
        check, metric = (
            validation.check(row.name, row.metric),
            task_of(validation.findings).metric(row.metric),
        )
        stated = any(
            one.min_score == check.min_score is not None for one in validation.findings.options.checks
        )
        required = (
            check.min_score if min_score is None or stated or row.metric != rows[0].metric else min_score
        )
        if required is not None:
            yield gate(row, check.simulator, metric, required)


def _notes(validation: Validation, dataset: Dataset, ran: bool) -> Iterator[str]:
    if ran and not validation.calibration.images:
        yield "The validation read no images, so nothing shows that these are the ones that its models saw."
    if not ran and validation.calibration.images:
        yield "Nothing shows that these predictions were made on the validated images."
    for one in validation.findings.waivers:
        if one.simulator == validation.calibration.simulator:
            yield f"The validation waived {one.doubt}: {one.finding}"
    yield from dataset.notes


def run_forecast(
    validation: Validation,
    folder: Path | None,
    loaded: Loaded,
    models: list[tuple[str | None, Model]],
    options: Options,
    min_score: float | None,
    replay: list[str],
) -> Outcome[Findings]:
    task, classes = task_of(loaded.dataset), validation.findings.classes
    if not (models or loaded.dataset.models):
        raise InputError("there is no model to forecast", "Add --model or --sim-predictions.")
    if min_score is not None:
        metric = validation.calibration.checks[0].metric
        refuse_min_score(min_score, task.metric(metric))
        # Only its values show the scale of a column of runs.
        asked = replace(options, metric=metric, min_score=min_score, checks=())
        task.scoring.settled([loaded.dataset], asked)
    compared = len(loaded.dataset.frames)
    if models:
        check_images(loaded.dataset, options)
    with cluster(options.ray, device=options.device):
        opened = open_models(Study([], models, classes, options), task)
        loaded = run_models(loaded, opened, options)
    # The validation has checked its labelling rules on both sides, and they know this data by its name there.
    dataset = replace(judged(loaded), name=validation.calibration.simulator)
    ran = {one.name: (one, source) for one, (_, source) in zip(opened, models, strict=True)}
    # Class names that do not line up stop the run here, as they would have stopped the validation.
    named = set(dataset.boxes["class"].unique())
    labelled = {name: members for name, members in classes.items() if named.intersection(members)}
    task.scoring.classes([dataset], labelled or classes or None, replace(options, label_rule=()))
    if not dataset.frames["labelled"].any():
        raise InputError("no validated frame is left to score", " ".join(dataset.notes), dataset.path)
    checks, waivers = list[Check](), list[Waiver]()
    rows, used, notes = list[ForecastRow](), [], list(_notes(validation, dataset, bool(ran)))
    for name in dataset.models:
        scorer = Scorer(validation, dataset, name, options)
        about = list(scorer.doubts(loaded.dataset, compared, name in ran))
        own = list(_forecasts(scorer, about, waivers))
        rows, checks = rows + own, [*checks, *_gates(own, validation, min_score)]
        notes += task.scoring.notes(scorer.scored(options))
        model, source = ran.get(name, (None, None))
        path = None if source is None else IN_PYTHON if callable(source) else str(source)
        fingerprint = model.fingerprint if model else None
        used.append(ModelUsed(name, path, fingerprint, validation.findings.models[0].confidence))
    findings = Findings(
        versions=library_versions(bool(ran)),
        task=task.name,
        options=replace(options, require="equivalent" if checks else None),
        classes=classes,
        checks=checks,
        waivers=waivers,
        validation=str(folder) if folder else None,
        validated=validation.findings.created,
        simulator=validation.calibration.simulator,
        inputs=[describe(loaded, validation.calibration.simulator)],
        models=used,
        forecasts=rows,
        notes=list(dict.fromkeys(notes)),
        replay=replay,
    )
    return Outcome(findings.as_stored(), {}, {}, frozenset(dataset.files))
