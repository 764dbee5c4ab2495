"""What every model under test has: a name, a fingerprint, and loading on first use."""

import gc
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from simgap.bars import step
from simgap.errors import InputError
from simgap.runtime import GpuTest, Resident, torch_finds_gpu, worker_cores

Loaded = TypeVar("Loaded")
Output = TypeVar("Output")
# These packages all provide `cv2`, and the user may have any of them.
OPENCV = (
    "opencv-python",
    "opencv-python-headless",
    "opencv-contrib-python",
    "opencv-contrib-python-headless",
)
# Four batches of frames are in memory at a time, and a network halves its input five times.
BATCHES, IMAGE_SIZES = range(1, 1025), range(32, 8193)


def check_device_name(device: str) -> None:
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", device):
        raise InputError(f"There is no device {device!r}", "Use auto, cpu, cuda or cuda:N.")


class Model(Generic[Loaded]):
    """`fingerprint` hashes all that decides its output.

    It is None for a callable that declares no version, whose results are never cached. A model with
    `gradients` can also say where it looks. `batch` is how many frames it wants at once, and `finds_gpu` asks
    its runtime whether a cluster's GPU is of use.
    """

    def __init__(
        self,
        name: str,
        identify: Callable[[], str | None],
        load: Callable[[], Loaded],
        *,
        gradients: bool = False,
        batch: int | None = None,
        finds_gpu: GpuTest = torch_finds_gpu,
    ) -> None:
        self.name, self.fingerprint, self.gradients = name, identify(), gradients
        self.batch, self.finds_gpu = batch, finds_gpu
        self._identify = identify
        self._loaded = Resident(partial(_load, name, self.fingerprint, identify, load))

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name}>"

    def check_unchanged(self) -> None:
        """Refuse to file one model's results under another's fingerprint."""
        # A worker's own copy is checked when it is loaded, and nothing else changes it.
        if not worker_cores():
            _check(self.name, self.fingerprint, self._identify)

    @property
    def loaded(self) -> Loaded:
        return self._loaded()

    def checked(self, outputs: Iterable[Output], paths: Sequence[str | Path] | None) -> Iterator[Output]:
        """Pass on one output an image. A bad one is reported with this model's name and its image."""
        done = 0
        try:
            for output in outputs:
                yield output
                done += 1
        except BadOutput as error:
            problem, remedy = error.args
            raise InputError(
                f"the model {self.name} gave {problem}", remedy, paths[done] if paths else None
            ) from error


@contextmanager
def collector_paused() -> Iterator[None]:
    """Importing and tracing make a million objects, which the garbage collector would walk many times."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def _load(
    name: str, fingerprint: str | None, identify: Callable[[], str | None], load: Callable[[], Loaded]
) -> Loaded:
    with step(f"Loading {name}"), collector_paused():
        loaded = load()
    _check(name, fingerprint, identify)
    return loaded


def _check(name: str, fingerprint: str | None, identify: Callable[[], str | None]) -> None:
    if identify() != fingerprint:
        remedy = "Open it again."
        if worker_cores():
            remedy = "Every node needs the same model files and the same versions of its libraries."
        raise InputError(f"The model {name} has changed since it was opened", remedy)


class BadOutput(Exception):
    """What a model gave for the current image, and the remedy. `Model` adds which model and image."""


def check_finite(values: NDArray[Any], what: str) -> None:
    if not np.isfinite(values).all():
        raise BadOutput(f"NaN or infinity in its {what}", "Check its weights and how its input is scaled.")


def as_list(values: Any) -> Any:
    # `tolist` also reads tensors that are on a GPU, need gradients or have a type that NumPy lacks.
    return values.tolist() if hasattr(values, "tolist") else values


def as_numbers(values: object, what: str) -> NDArray[np.float64]:
    try:
        numbers = np.array(values if isinstance(values, np.ndarray) else as_list(values), dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise BadOutput(
            f"{what} that are not an array of numbers", "Return a list, array or tensor."
        ) from error
    check_finite(numbers, what)
    return numbers


def check_settings(device: str, batch: int | None, image_size: int | None) -> None:
    check_device_name(device)
    for name, value, allowed in (("batch", batch, BATCHES), ("image_size", image_size, IMAGE_SIZES)):
        if value is not None and not (isinstance(value, int) and value in allowed):
            raise InputError(
                f"{name} is {value}", f"Give a whole number from {allowed[0]} to {allowed[-1]:,}."
            )


@contextmanager
def loading(path: Path, wanted: str, remedy: str = "Name another.") -> Iterator[None]:
    """A damaged or foreign file fails in any of a dozen libraries, whose errors share no base."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"this cannot be loaded as {wanted} ({first_line(error)})", remedy, path) from error


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".")
