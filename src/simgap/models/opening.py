"""From what the user typed to the right kind of detector."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from simgap.errors import InputError
from simgap.models.callables import import_callable, is_reference, open_callable
from simgap.models.detector import Detector
from simgap.models.hub import model_folder
from simgap.models.onnx_files import open_onnx
from simgap.models.quiet import turn_off_telemetry
from simgap.models.transformers_models import open_transformers
from simgap.models.ultralytics_weights import open_ultralytics

KINDS = (
    "Give a transformers detector (owner/name, or its folder), Ultralytics weights (.pt), "
    "an .onnx file, or a function as file.py:function."
)
HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
FILE_SUFFIXES = {
    ".bin",
    ".ckpt",
    ".engine",
    ".json",
    ".onnx",
    ".pt",
    ".pth",
    ".py",
    ".safetensors",
    ".weights",
}


def open_detector(
    model: str | Path | Callable[..., Any], *, name: str | None = None, device: str = "auto"
) -> Detector:
    """Identify a detector without loading it. A hub model is downloaded if this machine does not have it.

    `device` is "auto", "cpu", "cuda" or "cuda:N". A callable chooses its own.
    """
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", device):
        raise InputError(f"There is no device {device!r}", "Use auto, cpu, cuda or cuda:N.")
    if isinstance(model, Detector):
        return model
    turn_off_telemetry()
    if callable(model):
        return open_callable(model, name)
    if is_reference(str(model)):
        return open_callable(import_callable(str(model)), name or str(model).rpartition(":")[2])
    path = Path(model).expanduser()
    suffix = path.suffix.lower()
    if path.is_dir():
        return open_transformers(path.absolute(), name or path.resolve().name, device)
    if path.is_file():
        if suffix == ".pt":
            return open_ultralytics(path.absolute(), name or path.stem, device)
        if suffix == ".onnx":
            return open_onnx(path.absolute(), name or path.stem, device)
        raise InputError("this file is not a model that simgap can run", KINDS, path)
    # A mistyped path must not be sent to the hub as a name.
    if isinstance(model, str) and HUB_NAME.fullmatch(model) and suffix not in FILE_SUFFIXES:
        return open_transformers(model_folder(model), name or path.name, device)
    raise InputError("there is no such file or folder", KINDS, model)


def runs_code(model: str) -> bool:
    """Whether using this model executes its author's code: a function, or weights that are a pickle."""
    return is_reference(model) or Path(model).expanduser().suffix.lower() == ".pt"
