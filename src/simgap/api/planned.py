"""The plan and labels of `simgap.compare`."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import structs

from simgap.core.record import IN_PYTHON
from simgap.workflows.domains import Data
from simgap.workflows.estimate.plan_record import not_of_frames, read_plan
from simgap.workflows.study import Study, absolute, as_list

if TYPE_CHECKING:
    from simgap.api.estimating import Plan


def _path(given: object) -> str:
    """What came from Python keeps its place in the replay, so that none runs without it unnoticed."""
    return absolute(os.fspath(given)) if isinstance(given, str | os.PathLike) else IN_PYTHON


def with_plan(
    study: Study, plan: "Plan | str | Path | None", annotations: Data | Sequence[Data] | None, finished: bool
) -> Study:
    """What is given here takes the place of what a study file states."""
    (real, dataset), *sims = study.domains
    if plan is not None:
        from simgap.api.estimating import Plan, RunsPlan  # Few comparisons need all of `estimate`.

        if isinstance(plan, RunsPlan):
            raise not_of_frames()
        record, folder = (plan.record, plan.folder) if isinstance(plan, Plan) else (read_plan(plan), plan)
        study, real = replace(study, plan=record), structs.replace(real, plan=_path(folder))
    if exports := as_list(annotations):
        study = replace(study, annotations=exports)
        real = structs.replace(real, annotations=list(map(_path, exports)))
    return replace(
        study, domains=[(structs.replace(real, finished=finished or real.finished), dataset), *sims]
    )
