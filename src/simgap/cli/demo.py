"""simgap demo"""

import sys
from pathlib import Path

from simgap.cli.compare import finish


def demo(*, out: Path = Path("simgap-demo"), model: str | None = None, data: Path | None = None) -> None:
    """Run a whole comparison with no data set: rendered frames against a stand-in for real ones.

    Parameters
    ----------
    out
        The folder for the report and the tables.
    model
        Another detector than facebook/detr-resnet-50, as for compare.
    data
        A folder for the two data sets. By default they are kept in the cache.
    """
    from simgap.api import compare
    from simgap.models import open_detector
    from simgap.report.folder import check_out
    from simgap.simulate.demo import CLASSES, MODEL, demo_data

    # Whatever can fail does so before minutes of rendering.
    check_out(out)
    detector = open_detector(model or MODEL)
    print("The first run renders frames and runs the detector, which takes a few minutes.", file=sys.stderr)
    frames = demo_data(data)
    finish(compare(frames.real, frames.sim, model=detector, classes=CLASSES, about=frames.about), out)
    print(f"Frames: {frames.real.parent}")
