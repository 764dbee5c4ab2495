"""simgap forecast"""

from pathlib import Path
from typing import Any

from simgap.cli.options import ReportFolder, takes
from simgap.cli.output import finish
from simgap.core.options import ReadingOptions


@takes("model", "sim_predictions", ReadingOptions, "allow", "device", "batch", "image_size", "ray", "about")
def forecast(
    sim: str,
    /,
    *,
    validation: Path,
    simulator: str | None = None,
    min_score: float | None = None,
    out: ReportFolder = Path("simgap-forecast"),
    **options: Any,
) -> int:
    """Expect a new model's real score from its simulated results alone, going by a saved comparison.

    Parameters
    ----------
    sim
        The simulated data that was validated, or a copy of it.
    validation
        The --out folder of simgap compare on earlier models. Its classes and options hold.
    simulator
        Which of the validation's simulators SIM is, if its labels do not tell.
    min_score
        Exit with 1 unless the whole prediction interval is this good. By default the validation's own.
    """
    from simgap.api import forecasting
    from simgap.workflows.folder import check_out

    check_out(out, forecasting.Findings)
    result = forecasting.forecast(
        sim, validation=validation, simulator=simulator, min_score=min_score, **options
    )
    finish(result, out)
    return int(bool(result.checks) and not result.passed)
