"""simgap.read"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from simgap.bars import step
from simgap.core.dataset import Dataset
from simgap.errors import InputError
from simgap.workflows import study as spec
from simgap.workflows.domains import Data, open_domain
from simgap.workflows.load import read_domain
from simgap.workflows.study import Model, Models, Predictions


def for_each(given: Any, count: int, what: str, owners: str = "data sets") -> list[Any]:
    """A value for each of so many owners, from none, from one for all, or from one each."""
    values = spec.as_list(given) or [None]
    if len(values) not in (1, count):
        raise InputError(
            f"there are {len(values)} {what} for {count} {owners}", "Give one for all, or one each."
        )
    return values * (count // len(values))


def how_to_read(
    count: int,
    format: Any = None,
    variation: str | None = None,
    images: Any = None,
    task: str | None = None,
    legend: Any = None,
) -> list[dict[str, Any]]:
    """The `ReadingOptions` of each of so many data sets."""
    folders = spec.as_list(images) or [None] * count
    # One folder never serves for all, since the model would then see the same images on every side.
    if len(folders) != count:
        raise InputError(
            f"there are {len(folders)} places of images for {count} data sets",
            "Give --images once for each data set in turn, with auto where the images are beside the labels.",
        )
    folders = [None if folder in (None, "", "auto") else spec.absolute(folder) for folder in folders]
    legends = [one and spec.located(str(one)) for one in for_each(legend, count, "legends")]
    return [
        {"format": own, "variation": variation, "images": folder, "task": task, "legend": named}
        for own, folder, named in zip(for_each(format, count, "formats"), folders, legends, strict=True)
    ]


def _located(model: Model) -> Model:
    if isinstance(model, Path):
        return spec.absolute(model)
    return spec.located(model) if isinstance(model, str) else model


def located_models(given: Models | None) -> list[tuple[str | None, Model]]:
    """Each model with the name that the user gave it, and with its absolute path if it is a file."""
    return [(name, _located(model)) for name, model in spec.name_models(given)]


@step("Reading")
def read(
    path: Data,
    *,
    predictions: Predictions | None = None,
    format: str | None = None,
    variation: str | None = None,
    images: str | Path | None = None,
    task: str | None = None,
    legend: str | Path | None = None,
) -> Dataset:
    """Read a data set, in the format that its files show unless `format` names one.

    `path` may also be a pandas or Polars table, a supervision `DetectionDataset`, or a dictionary from frames
    to their `Detections`. `predictions` is any of these, or a mapping from each model's name to its own.
    `variation` chooses among splits, Virtual KITTI's variations or cameras. `images` is their folder or their
    video, if they are not beside the labels. `task` is needed where the files could serve several.
    `legend` names the classes of masks.
    """
    (settings,) = how_to_read(1, format, variation, images, task, legend)
    return read_domain(*open_domain(path, spec.own_predictions(predictions), "table", **settings))


def read_each(paths: Sequence[Path], **reading: Any) -> list[Dataset]:
    """The data sets that a command names, with its `ReadingOptions`."""
    return [read(path, **own) for path, own in zip(paths, how_to_read(len(paths), **reading), strict=True)]
