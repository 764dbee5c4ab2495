"""simgap estimate"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from simgap.cli.options import ReportFolder, takes
from simgap.cli.output import finish
from simgap.cli.plan import RECORDING
from simgap.core.options import option


@dataclass(frozen=True, kw_only=True)
class LabelOptions:
    annotations: Sequence[str] = option(
        (),
        "The labels: CVAT's export, zipped or not, or any other format. By default those of the recording.",
        consume_multiple=True,
    )
    finished: bool = option(
        False, "Confirm that every frame without boxes was looked at, and has no objects.", negative=()
    )


@dataclass(frozen=True, kw_only=True)
class PlannedOptions(LabelOptions):
    plan: str | None = option(None, "The folder of the plan that drew the labelled real frames.")


@dataclass(frozen=True, kw_only=True)
class EstimateOptions(LabelOptions):
    sim: Sequence[str] = option(
        (), "A simulated data set that is paired with the real one. For runs, repeat it for each test bed."
    )
    width: float | None = option(
        None, "The wanted width of the 95% interval: 0.04 stands for ±0.02. By default the plan's."
    )
    label_cost: float | None = option(None, "What labelling one real frame costs, in any currency.")
    build_cost: float = option(0, "What building the simulation costs.")
    render_cost: float = option(0, "What rendering one frame costs.")


@takes(EstimateOptions, *RECORDING, "sim_predictions", "pairs", "about", "pictures")
def estimate(
    real: str, /, plan: Path | None = None, *, out: ReportFolder = Path("simgap-estimate"), **options: Any
) -> None:
    """Give the model's score on the whole recording from a few labels, and what a simulation is worth.

    The models, and how the recording is read and scored, are those of the plan unless you give others.

    Parameters
    ----------
    real
        The recording that the plan was made for, or a table of real runs.
    plan
        The folder that simgap plan wrote. Without one, the interval carries no promise.
    """
    from simgap.api import estimating
    from simgap.workflows.folder import check_out

    check_out(out, estimating.Findings)
    finish(estimating.estimate(real, plan, **options), out)
