"""Opens a saved comparison, and makes sure that the simulated data is what it validated."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from simgap.core.check import Check
from simgap.core.dataset import Dataset
from simgap.core.record import Input, Outcome
from simgap.core.task import task_of
from simgap.data.fingerprints import image_fingerprint, label_fingerprint
from simgap.errors import InputError, some
from simgap.translate.record import read_translation
from simgap.workflows.compare.calibration import TABLE, WEIGHT, Calibration, count_tests, with_owners
from simgap.workflows.compare.findings import Findings
from simgap.workflows.domains import Data, open_domain
from simgap.workflows.load import Loaded, read_domains
from simgap.workflows.study import Study

_AGAIN = "Give the validated data, or validate this data with simgap compare."
# What a validation states about its simulator, and still holds for a copy of the data.
_SETTINGS = ("task", "format", "variation", "legend", "sequence", "scenes", "images")


@dataclass(frozen=True)
class Validation:
    """One simulator of a saved comparison."""

    outcome: Outcome[Findings]
    calibration: Calibration

    @property
    def findings(self) -> Findings:
        return self.outcome.findings

    @property
    def input(self) -> Input:
        return next(one for one in self.findings.inputs if one.domain == self.calibration.simulator)

    @property
    def checks(self) -> list[Check]:
        return [one for one in self.findings.checks if one.simulator == self.calibration.simulator]

    def check(self, name: str, metric: str) -> Check:
        """Of any model, but a baseline's has no minimum score."""
        found = (one for one in self.checks if (one.name, one.metric) == (name, metric))
        return min(found, key=lambda one: one.min_score is None)

    def weights(self, dataset: Dataset, present: np.ndarray | bool = True) -> pl.DataFrame:
        """The `index` and stored row of the frames that were compared. Repeats of a test share its weight."""
        keys = list(task_of(dataset).reading.test_keys)
        try:
            table = self.outcome.table(TABLE).filter(simulator=self.calibration.simulator).drop("simulator")
        except (OSError, pl.exceptions.PolarsError) as error:
            problem = f"the validation's {TABLE}.parquet is missing or damaged"
            raise InputError(problem, "Keep its whole folder, or run simgap compare again.") from error
        frames = dataset.frames.filter("labelled", present).select("index", *keys)
        joined = frames.join(with_owners(table), on=keys, nulls_equal=True, maintain_order="left")
        return joined.with_columns(pl.selectors.starts_with(WEIGHT) / pl.len().over(keys))


def _simulators(outcome: Outcome[Any], wanted: str | None, folder: Path | None) -> list[Validation]:
    findings = outcome.findings
    if not isinstance(findings, Findings):
        problem = f"this is a result of simgap {findings.command()}, and no validation"
        raise InputError(problem, "Name the --out folder of simgap compare.", folder)
    if not findings.checks:
        raise InputError(
            "the validation has no verdict", "Run simgap compare with labels and a model.", folder
        )
    if findings.options.real_labels:
        problem = "the validation scored against the real labels, which a forecast does not have"
        raise InputError(problem, "Validate without --real-labels.", folder)
    for name in {check.metric for check in findings.checks}:
        if task_of(findings).metric(name).real_is_floor:
            problem = f"{name} is a distance from the real results, which a forecast does not have"
            raise InputError(problem, "Validate another metric.", folder)
    if not findings.calibrations:
        problem = "an earlier simgap made this validation, or it compared nothing"
        raise InputError(problem, "Run simgap compare again.", folder)
    names = [one.simulator for one in findings.calibrations]
    if wanted not in (None, *names):
        raise InputError(
            f"the validation has no simulator {wanted}", f"Choose from {some(names, 20)}.", folder
        )
    return [Validation(outcome, one) for one in findings.calibrations if wanted in (None, one.simulator)]


def _refuse_other_data(validation: Validation, dataset: Dataset) -> None:
    calibration, options = validation.calibration, validation.findings.options
    problem = f"this is not the simulated data that was validated as {calibration.simulator}"
    if dataset.task != validation.findings.task:
        raise InputError(f"{problem}: it is no data for {validation.findings.task}", _AGAIN, dataset.path)
    # The validation may have left out frames before it counted them.
    thinned = options.skip_bad_images or read_translation(dataset.path)
    if (count := count_tests(dataset)) != calibration.tests and not thinned:
        counts = f"it has {count:,} labelled frames or scenarios, and that had {calibration.tests:,}"
        raise InputError(f"{problem}: {counts}", _AGAIN, dataset.path)
    rows = validation.weights(dataset)["index"].to_numpy()
    if label_fingerprint(dataset, rows) != calibration.labels:
        raise InputError(f"{problem}: its frames or labels differ", _AGAIN, dataset.path)
    has_images = dataset.frames["image"].count() > 0
    if calibration.images and has_images and image_fingerprint(dataset, rows) != calibration.images:
        raise InputError(f"{problem}: its images differ", _AGAIN, dataset.path)


def _read(validation: Validation, sim: Data, predictions: dict[str, Any], reading: dict[str, Any]) -> Loaded:
    findings, stated = validation.findings, validation.input.settings
    settings = {name: stated[name] for name in _SETTINGS if name in stated}
    if "images" in settings and not Path(settings["images"]).exists():
        del settings["images"]
    settings |= {name: value for name, value in reading.items() if value is not None}
    study = Study(
        [open_domain(sim, predictions, "sim", **settings)], [], findings.classes or None, findings.options
    )
    (loaded,) = read_domains(study)
    _refuse_other_data(validation, loaded.dataset)
    return loaded


def open_validated(
    outcome: Outcome[Any],
    folder: Path | None,
    simulator: str | None,
    sim: Data,
    predictions: dict[str, Any],
    reading: dict[str, Any],
) -> tuple[Validation, Loaded]:
    """The one validated simulator that `sim` is, and that data with only the frames that were compared."""
    found, errors = [], []
    for validation in _simulators(outcome, simulator, folder):
        try:
            found.append((validation, _read(validation, sim, predictions, reading)))
        except InputError as error:
            errors.append(error)
    if not found:
        raise errors[0]
    at_home = [(one, loaded) for one, loaded in found if one.input.path == str(loaded.dataset.path)]
    if len(found) > 1 and len(at_home) != 1:
        names = some(one.calibration.simulator for one, _ in found)
        raise InputError(
            f"several validated simulators have these labels: {names}", "Name one with --simulator."
        )
    validation, loaded = (at_home or found)[0]
    if untested := [check for check in validation.checks if check.verdict == "untested"]:
        problem = f"the validation is untested for {some(dict.fromkeys(check.name for check in untested), 3)}"
        raise InputError(problem, f"{untested[0].reason} Then run simgap compare again.", folder)
    compared = loaded.dataset.take(np.array(validation.weights(loaded.dataset)["index"]))
    return validation, replace(loaded, dataset=compared, checked_labels=compared.boxes)
