"""simgap compare"""

import os
from pathlib import Path
from typing import Any

from simgap.cli.estimate import PlannedOptions
from simgap.cli.options import Flag, takes
from simgap.cli.output import finish
from simgap.core.options import Options, ReadingOptions
from simgap.errors import InputError


@takes(
    "model",
    "real_predictions",
    "sim_predictions",
    "classes",
    "pairs",
    PlannedOptions,
    ReadingOptions,
    Options,
)
def compare(real: str, /, *sim: str, out: Path | None = None, run_code: Flag = False, **options: Any) -> int:
    """Say whether a model's simulated score holds on real frames, and write the report.

    Parameters
    ----------
    real
        The real data set. Alone, a study file, or a table of runs whose column domain has real and others.
    sim
        Simulated data sets. Those with an earlier one's frames and labels are ranked as its translations.
    out
        The folder for the report and the tables. By default simgap-out.
    run_code
        Let a study file name a model that runs code, or a Ray cluster.
    """
    from simgap.api.comparing import Result, make_study
    from simgap.workflows.compare.findings import Findings
    from simgap.workflows.compare.run import run_study
    from simgap.workflows.folder import check_out

    # Such a word is most often the second value of an option that takes one.
    for word in sim[0 if real.lower().endswith(".toml") else 1 :]:
        if word.replace("-", "_").isidentifier() and not os.path.lexists(word):
            remedy = (
                "If it is a further value of an option, join the values with commas or repeat the option."
            )
            raise InputError(f"{word} was taken for a simulator, and there is no such file or folder", remedy)
    study = make_study(real, sim, run_code=run_code, **options)
    out = out or study.out or Path("simgap-out")
    check_out(out, Findings)
    result = Result(run_study(study))
    finish(result, out)
    return int(bool(study.options.require) and not result.passed)
