"""simgap.plan and simgap.estimate, where they are given tables of runs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl
from rich.console import Group

from simgap.core.record import Outcome
from simgap.errors import InputError
from simgap.report.terminal import as_text
from simgap.workflows.domains import Data
from simgap.workflows.estimate.findings import Findings
from simgap.workflows.estimate.plan_record import not_of_runs, read_sealed
from simgap.workflows.estimate.runs.beds import read_runs
from simgap.workflows.estimate.runs.estimating import Request, run_estimate
from simgap.workflows.estimate.runs.planning import LIST, Drawing, draw, save_drawing
from simgap.workflows.estimate.view.runs import plan_summary
from simgap.workflows.study import as_list, make_options

_OPTIONS = ("metric", "about", "pictures")


class RunsPlan:
    """The scenarios to drive for real. Save it: `estimate` needs it to know each scenario's chance."""

    def __init__(self, record: Drawing, earlier: Drawing | None) -> None:
        # All that `plan.json` holds.
        self.record, self._earlier = record, earlier
        self.folder: Path | None = None

    def __len__(self) -> int:
        return len(self.record.rows)

    @cached_property
    def frames(self) -> pl.DataFrame:
        """Each `scenario`, with any `scene`, its `probability`, and whether it is `new`."""
        return self.record.table(self._earlier)

    def save(self, folder: str | Path) -> Path:
        """Write `plan.json` and the list into a new folder, and return the list."""
        out = Path(folder).expanduser()
        save_drawing(out, self.record, self.frames)
        self.folder = out
        return out / LIST

    def __rich__(self) -> Group:
        return plan_summary(self.record, self.folder)

    def __repr__(self) -> str:
        return as_text(self)


def _drawing(given: object) -> Drawing | None:
    if given is None or isinstance(given, RunsPlan):
        return None if given is None else given.record
    if not isinstance(given, str | Path):
        raise not_of_runs()
    return read_sealed(given, Drawing, "scenarios")


def _own(given: Mapping[str, Any]) -> dict[str, Any]:
    """An option that was ignored would mislead."""
    for name, value in given.items():
        if name not in (*_OPTIONS, "task") and not (
            value is None or (isinstance(value, int | float | list | tuple) and not value)
        ):
            raise InputError(f"--{name.replace('_', '-')} does not apply to runs", "Drop it.")
    return {name: given[name] for name in _OPTIONS if name in given}


def _model(given: object) -> object:
    if len(names := as_list(given)) > 1:
        raise InputError("runs are planned and estimated for one model at a time", "Name one with --model.")
    return names[0] if names else None


def plan_runs(
    sim: Data,
    labels: int | None,
    width: float | None,
    seed: int,
    extend: object,
    model: object,
    **others: Any,
) -> RunsPlan:
    metric, earlier = _own(others).get("metric"), _drawing(extend)
    return RunsPlan(draw(read_runs(sim, "sim"), metric, _model(model), labels, width, seed, earlier), earlier)


def estimate_runs(
    real: Data,
    plan: object,
    sim: Data | Sequence[Data] | None,
    annotations: Data | Sequence[Data] | None,
    width: float | None,
    model: object,
    **others: Any,
) -> Outcome[Findings]:
    """With `annotations`, those are the real runs, and `real` is the plan's simulation."""
    options, drawing, sims = make_options(_own(others)), _drawing(plan), as_list(sim)
    if len(driven := as_list(annotations)) > 1:
        raise InputError("the real runs are in several tables", "Put them into one.")
    real, sims = (driven[0], [real, *sims]) if driven else (real, sims)
    if not (sims := sims or as_list(drawing and drawing.path)):
        raise InputError("there are no simulated runs to correct", "Add --sim, once for each test bed.")
    beds = [read_runs(one, f"sim {at}" if len(sims) > 1 else "sim") for at, one in enumerate(sims, 1)]
    names = [bed.name for bed in beds]
    beds = [
        replace(bed, name=f"{bed.name} {at}") if names.count(bed.name) > 1 else bed
        for at, bed in enumerate(beds, 1)
    ]
    saved = plan.folder if isinstance(plan, RunsPlan) else plan
    folder = Path(str(saved)).expanduser().absolute() if saved else None
    width = width or (drawing.width if drawing else None)
    return run_estimate(
        Request(read_runs(real, "real"), beds, options, _model(model), drawing, folder, width)
    )
