"""simgap.forecast"""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from simgap.api.comparing import Result
from simgap.api.reading import how_to_read, located_models
from simgap.api.result import Saved
from simgap.api.rows import Rows
from simgap.bars import step
from simgap.core.check import Check
from simgap.workflows import folder as files
from simgap.workflows import study as spec
from simgap.workflows.domains import Data
from simgap.workflows.forecast.findings import Findings, ForecastRow
from simgap.workflows.forecast.run import run_forecast
from simgap.workflows.forecast.validation import open_validated
from simgap.workflows.replay import flags
from simgap.workflows.study import Models, Predictions


class Forecast(Saved[Findings]):
    """What `forecast` found."""

    @property
    def forecasts(self) -> Rows[ForecastRow]:
        """One for each model and each check of the validation."""
        return Rows(self.findings.forecasts)

    @property
    def checks(self) -> Rows[Check]:
        """One for each forecast that has a minimum score."""
        return Rows(self.findings.checks)

    @property
    def passed(self) -> bool:
        """Whether there is a minimum score, and every prediction interval meets it."""
        return self.findings.passed

    @property
    def replay(self) -> str:
        return shlex.join(self.findings.replay)


@step("Forecasting")
def forecast(
    sim: Data,
    *,
    validation: str | Path | Result,
    model: Models | None = None,
    sim_predictions: Predictions | None = None,
    simulator: str | None = None,
    min_score: float | None = None,
    allow: str | Sequence[str] = (),
    format: str | Sequence[str] | None = None,
    variation: str | None = None,
    images: str | Path | Sequence[str] | None = None,
    task: str | None = None,
    legend: str | Sequence[str] | None = None,
    device: str = "auto",
    batch: int | None = None,
    image_size: int | None = None,
    ray: str | None = None,
    about: str | None = None,
) -> Forecast:
    """Expect a new model's real score from its simulated results, going by how earlier models' carried over.

    `validation` is what `compare` returned for those models, or its folder, and `sim` the simulated data that
    it compared. The validation's classes and options hold. `simgap forecast --help` explains the others.
    """
    if isinstance(validation, Result):
        folder, outcome = None, validation._outcome
    else:
        outcome = files.load(folder := Path(spec.absolute(validation)))
    models, predictions = located_models(model), spec.own_predictions(sim_predictions)
    (reading,) = how_to_read(1, format, variation, images, task, legend)
    validated, loaded = open_validated(outcome, folder, simulator, sim, predictions, reading)
    # Where the work runs and what is waived are for this run to say, and never for a saved file.
    own: dict[str, Any] = {
        "allow": tuple(spec.as_list(allow)),
        "device": device,
        "batch": batch,
        "ray": ray,
        "about": about,
    }
    options = validated.findings.options
    options = replace(options, **own, image_size=image_size or options.image_size)
    given = {
        "validation": folder or "VALIDATION",
        "model": [source if isinstance(source, str) else "MODEL" for _, source in models],
        "sim_predictions": [f"{name}={path}" for name, path in loaded.domain.prediction_files.items()],
        "simulator": simulator,
        "min_score": min_score,
        "image_size": image_size,
    }
    words = flags(given | reading | own | {"device": None if device == "auto" else device})
    replay = ["simgap", "forecast", loaded.domain.path or "SIM", *words]
    return Forecast(run_forecast(validated, folder, loaded, models, options, min_score, replay))
