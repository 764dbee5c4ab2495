"""The sentence on how the two sides draw their 3D boxes, which the terminal and the page share."""

import shlex
from typing import Any

from simgap.tasks.detection.label_rules import Resize
from simgap.tasks.detection3d.metrics import EXCESSES

# A smaller difference, in metres, is not worth a remark.
_MIN_EXCESS = 0.05
_WORDS = (("shorter", "longer"), ("narrower", "wider"), ("lower", "higher"))


def box_style(findings: Any, simulator: str, model: str) -> str | None:
    """The model draws its boxes alike on both sides, so they are the yardstick for the labels."""
    clear = {
        row.metric: round(row.gap, 2)
        for row in findings.box_errors
        if (row.simulator, row.model, row.scene) == (simulator, model, "all")
        and row.low is not None
        and (row.low > _MIN_EXCESS or row.high < -_MIN_EXCESS)
    }
    gaps = [clear.get(metric.name, 0) for metric in EXCESSES]
    drawn = [f"{abs(gap):.2f} m {words[gap > 0]}" for gap, words in zip(gaps, _WORDS, strict=True) if gap]
    if not drawn:
        return None
    rule = shlex.quote(str(Resize(simulator, tuple(-gap for gap in gaps))))
    return (
        f"Measured against the model’s boxes, the labels of {simulator} are {' and '.join(drawn)} than the "
        "real ones. Either its objects have sizes that the model does not expect, or the two sides draw "
        f"their boxes otherwise, as when only one takes in the mirrors. If they do, add --label-rule {rule}."
    )
