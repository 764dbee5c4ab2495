"""simgap demo"""

import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

from simgap.cli.options import ReportFolder, takes
from simgap.cli.output import finish
from simgap.core.options import Options
from simgap.errors import needs_extra

NEEDS = {"detection": ("torch", "transformers", "timm", "openvino"), "steering": ("torch", "safetensors")}


@takes("device", "batch", "image_size", "ray")
def demo(
    *,
    task: Literal["detection", "steering", "runs"] = "detection",
    out: ReportFolder = Path("simgap-demo"),
    model: str | None = None,
    data: Path | None = None,
    **options: Any,
) -> None:
    """Run a whole comparison with no data set: rendered frames against a stand-in for real ones.

    Parameters
    ----------
    task
        Detect vehicles with DETR, or keep the lane with a DAVE-2 that is trained on the spot.
        With runs, compare two made-up tables of closed-loop results, which takes seconds and no extra.
    model
        Another model than that one, as for compare.
    data
        A folder for the data sets. By default they are kept in the cache.
    """
    from simgap.runtime import cluster
    from simgap.workflows.compare.findings import Findings
    from simgap.workflows.folder import check_out

    # Whatever can fail does so before minutes of rendering.
    check_out(out, Findings)
    if task == "runs":
        _runs(out, model, data)
        return
    with needs_extra("torch"):
        if missing := [name for name in NEEDS[task] if not (model or find_spec(name))]:
            raise ModuleNotFoundError(name=missing[0])
    with cluster(options.pop("ray", None), device=options.get("device", Options.device)):
        (_steering if task == "steering" else _detection)(out, model, data, options)


def _runs(out: Path, model: str | None, data: Path | None) -> None:
    from simgap.api.comparing import compare
    from simgap.tasks.runs.demo import write_demo

    tables = write_demo(data)
    finish(compare(tables.real, tables.sim, model=model, **tables.options), out)
    print(f"Tables: {tables.real.parent}")


def _detection(out: Path, model: str | None, data: Path | None, options: dict[str, Any]) -> None:
    import numpy as np

    from simgap.api.comparing import compare
    from simgap.runtime.workers import on_cluster
    from simgap.simulate.demo import CLASSES, IMAGE_SIZE, MODEL, SIZE, demo_data, demo_folder
    from simgap.simulate.render.compiling import compiling_aside
    from simgap.tasks.detection.models.opening import open_detector

    if not model:
        model, options["image_size"] = MODEL, options.get("image_size") or IMAGE_SIZE
    detector = open_detector(model, **options)
    if not demo_folder(data).exists():
        print(
            "The first run renders frames and runs the detector, which takes a minute or two.",
            file=sys.stderr,
        )
        if model == MODEL and not on_cluster():
            # Compiling the ray tracer and the network each takes one core for several seconds.
            with compiling_aside():
                detector([np.random.default_rng(0).integers(256, size=(*SIZE[::-1], 3), dtype=np.uint8)])
    frames = demo_data(data)
    finish(compare(frames.real, frames.sim, model=model, classes=CLASSES, about=frames.about, **options), out)
    print(f"Frames: {frames.real.parent}")


def _steering(out: Path, model: str | None, data: Path | None, options: dict[str, Any]) -> None:
    from simgap.api.comparing import compare
    from simgap.api.reading import read
    from simgap.simulate.laps import steering_demo
    from simgap.tasks.steering.models.opening import open_steerer

    if model:
        open_steerer(model, **options)
    else:
        from simgap.runtime.training import Schedule
        from simgap.tasks.steering.models.dave2_training import train_dave2
    print(
        "The first run renders three drives and trains DAVE-2, which takes a minute or two.", file=sys.stderr
    )
    frames = steering_demo(data)
    if not model:
        # Small batches, because so few frames would otherwise make few steps.
        trained = train_dave2(
            read(frames.training), frames.training.with_name("dave2"), Schedule(epochs=30, batch=32)
        )
    finish(
        compare(frames.real, frames.sim, model=model or trained.folder, about=frames.about, **options), out
    )
    print(f"Frames and model: {frames.real.parent}")
