"""A user's own function as a detector."""

import functools
import importlib
import linecache
import re
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from simgap.errors import InputError
from simgap.images.files import Rgb
from simgap.models.detections import Detections, as_detections, check_pixel_corners
from simgap.models.detector import Detector
from simgap.run import digest

REFERENCE = re.compile(r"(.+\.py|[^\W\d][\w.]*):[^\W\d][\w.]*")
CORNERS = "Return boxes as left, top, right, bottom, in the pixels of the image that was passed in."


def is_reference(text: str) -> bool:
    """Whether the text reads file.py:function or package.module:function."""
    return REFERENCE.fullmatch(text) is not None


def import_callable(reference: str) -> Callable[..., Any]:
    """The function that the text names. This runs its module."""
    source, _, attribute = reference.rpartition(":")
    path = Path(source).expanduser()
    if source.endswith(".py") and not path.is_file():
        raise InputError("there is no such file", "Check the path before the colon.", source)
    try:
        module = _run_file(path.resolve()) if source.endswith(".py") else importlib.import_module(source)
    except Exception as error:
        raise _blame(error, f"importing {source}", "Mend it, or install what it needs.") from error
    function: Any = module
    for name in attribute.split("."):
        function = getattr(function, name, None)
    if not callable(function):
        raise InputError(f"there is no function {attribute}", "Check the name after the colon.", source)
    return function


def open_callable(function: Callable[..., Any], name: str | None) -> Detector:
    shown = name or getattr(function, "__name__", type(function).__name__)

    def predict(images: list[Rgb], floor: float) -> Iterator[Detections]:
        sizes = [image.shape[1::-1] for image in images]
        try:
            returned = function(images)
            outputs = list(returned) if isinstance(returned, Iterator) else returned
        except Exception as error:
            raise _blame(error, f"the model {shown}", "It is given a list of uint8 RGB arrays.") from error
        if isinstance(outputs, Mapping) or not hasattr(outputs, "__len__") or len(outputs) != len(sizes):
            raise InputError(
                f"The model {shown} did not give one result for each of {len(sizes)} images",
                "Return a list with one (boxes, scores, names) for each image, even if they are empty.",
            )
        for output, (width, height) in zip(outputs, sizes, strict=True):
            found = as_detections(output)
            check_pixel_corners(found, width, height, CORNERS)
            yield found

    source = _source(function)

    def identify() -> str | None:
        # Weights, closures and imports cannot be hashed, so only its author can vouch for a function.
        declared = getattr(function, "fingerprint", None)
        if declared is None:
            return None
        if not isinstance(declared, str | int):
            raise InputError(f"The fingerprint of {shown} is not text", "Set it to a version or a hash.")
        return digest("callable", declared, source)

    return Detector(shown, identify, lambda: predict)


def _source(function: Callable[..., Any]) -> tuple[str, list[str]]:
    """Its name and the text of its file, so that two functions, or an edit, never share a version."""
    while isinstance(function, functools.partial):
        function = function.func
    code = getattr(function, "__code__", None) or getattr(type(function).__call__, "__code__", None)
    if code is None:
        return type(function).__qualname__, []
    linecache.checkcache(code.co_filename)
    return f"{code.co_qualname}:{code.co_firstlineno}", linecache.getlines(code.co_filename)


def _run_file(path: Path) -> ModuleType:
    # Not through import, which would reuse an earlier module of that name, or bytecode from before an edit.
    module = ModuleType(f"simgap_model_{digest(str(path))}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    if str(path.parent) not in sys.path:
        sys.path.insert(0, str(path.parent))  # As for a script, its neighbours can be imported.
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module


def _blame(error: Exception, who: str, remedy: str) -> InputError:
    """An error in the user's code, placed at the last line that ran in the file that simgap called."""
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if frame.filename != __file__ and "importlib" not in frame.filename
    ]
    places = [(frame.filename, frame.lineno) for frame in frames if frame.filename == frames[0].filename]
    path, line = places[-1] if places else (None, None)
    return InputError(f"{who} raised {type(error).__name__} ({error})", remedy, path, line)
