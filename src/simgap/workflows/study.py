"""What a study consists of, and its parts from arguments."""

import difflib
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, get_args

import msgspec

from simgap.core.dataset import UNNAMED_MODEL, Dataset
from simgap.core.options import MAYBE_PATHS, Basis, Benchmark, ClassMap, Options, Side, StatedCheck
from simgap.data.memory import Table, in_memory
from simgap.errors import InputError
from simgap.workflows.estimate.plan_record import PlanRecord

Model = str | Path | Callable[..., Any]
Models = Model | Sequence[Model] | Mapping[str, Model]
# One set, several, or a mapping from each model's name to its own.
Predictions = str | Path | Table
ALIGN = "auto"
_OPTIONS_FIRST = "In a study file, the options of the whole run stand above the first [heading]."
# The options that a study file spells otherwise.
_FIELDS = {"with": "with_", "check": "checks"}
_LISTS = [option.name for option in fields(Options) if option.default == ()]
# msgspec's names of types, in plain words.
_KINDS = {
    "float": "a number without quotes",
    "int": "a whole number",
    "bool": "true or false",
    "str": "text in quotes",
    "array": "a list",
    "object": "a table",
}
_CHOICES = {
    "side": get_args(Side),
    "basis": get_args(Basis),
    "protocol": get_args(Benchmark),
    "require": ("equivalent",),
}


class Domain(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """The real data or one simulator's: a study file's `[real]` or `[[sim]]`."""

    path: str
    name: str | None = None
    format: str | None = None
    task: str | None = None
    variation: str | None = None
    legend: str | None = None
    images: str | None = None
    # By model.
    predictions: dict[str, str] | str = {}
    # A regular expression whose first group takes the sequence from a frame's name.
    sequence: str | None = None
    # One scene for all frames, or each scene's sequences.
    scenes: dict[str, list[str]] | str = {}
    # For each real sequence the one here that is paired with it, a file of paired frames, or ALIGN.
    pairs: dict[str, str] | str = {}
    # For a real recording with few labels: the plan that drew its frames, and their labels.
    plan: str | None = None
    annotations: list[str] | str = []
    finished: bool = False

    @property
    def prediction_files(self) -> dict[str, str]:
        return {UNNAMED_MODEL: self.predictions} if isinstance(self.predictions, str) else self.predictions


@dataclass(frozen=True)
class Study:
    # The real domain first, each with its data set if that was read already.
    domains: list[tuple[Domain, Dataset | None]]
    # Each with the name that the user gave it.
    models: list[tuple[str | None, Model]]
    classes: ClassMap | None
    options: Options
    out: Path | None = None
    # The real domain's, where they were given as arguments.
    plan: PlanRecord | None = None
    annotations: Sequence[Any] = ()
    # The study file, and whether it was trusted to run code.
    file: Path | None = None
    run_code: bool = False


def absolute(path: str | Path) -> str:
    """A result records its paths in full, so that it can be replayed from any folder."""
    return str(Path(os.path.expanduser(path)).absolute())  # noqa: PTH111 (an unknown user must not raise)


def located(name: str, folder: Path = Path()) -> str:
    """The absolute path of a model, network or scene, if it is in the folder. Otherwise it may be a name."""
    there = absolute(folder / os.path.expanduser(name))  # noqa: PTH111
    file = re.sub(r"(?<=\.py):[\w.]+$", "", there)
    # `none` turns a network off. A name that is too long for a path must not raise.
    return there if name not in ("", "none") and os.path.exists(file) else name  # noqa: PTH110


def closest(name: str, names: Sequence[str], what: str) -> str:
    """The remedy for a name that is none of these."""
    close = difflib.get_close_matches(name, names, 1, 0.7)
    return f"Did you mean {close[0]}?" if close else f"{what} {', '.join(names)}."


def no_such_option(name: str, names: Sequence[str], path: Path | None = None) -> InputError:
    remedy = "Call .save(folder) on the result." if name == "out" else closest(name, names, "The options are")
    return InputError(f"there is no option {name}", remedy, path)


def _wrong_value(error: Exception, path: Path | None) -> InputError:
    """msgspec's complaint, such as "Expected `float`, got `str` - at `$.margin`", in plain words."""
    complaint, _, place = str(error).partition(" - at `$.")
    place = re.sub(r"s?\[(\d+)\](?=\.)", lambda found: f" {int(found[1]) + 1}", place)
    key, *outer = (step.partition("[")[0].rstrip("`_") for step in reversed(place.split(".")))
    expected = complaint.partition(", got")[0] if complaint.startswith("Expected") else ""
    if not (wanted := _CHOICES.get(key) or [words for kind, words in _KINDS.items() if kind in expected]):
        return InputError(f"an option is wrong ({error})", "See simgap compare --help.", path)
    return InputError(f"{' of '.join([key, *outer])} is wrong", f"Give {' or '.join(wanted)}.", path)


def _checks(given: Any, path: Path | None) -> list[Any]:
    """With each key as `StatedCheck` is stored. `min-score` and Python's `class_` are good too."""
    keys, found = StatedCheck.__struct_encode_fields__, []
    for check in given if isinstance(given, list | tuple) else [] if given is None else [given]:
        if isinstance(check, Mapping):
            check = {str(key).replace("-", "_").rstrip("_"): value for key, value in check.items()}
            for key in (key for key in check if key not in keys):
                remedy = closest(key, keys, "Its keys are")
                raise InputError(f"a check has no key {key}", f"{remedy} {_OPTIONS_FIRST}", path)
        found.append(check)
    return found


def make_options(given: Mapping[str, Any], path: Path | None = None) -> Options:
    names = [option.name for option in fields(Options)]
    given = {_FIELDS.get(name, name): value for name, value in given.items()}
    if isinstance(edges := given.get("by"), Mapping):
        given["by"] = [
            f"{name}={','.join(map(str, as_list(own)))}".rstrip("=") for name, own in edges.items()
        ]
    given |= {name: as_list(given[name]) for name in _LISTS if name in given and name != "checks"}
    if "checks" in given:
        given["checks"] = _checks(given["checks"], path)
    given |= {name: located(given[name]) for name in MAYBE_PATHS if isinstance(given.get(name), str)}
    if unknown := [name for name in given if name not in names]:
        raise no_such_option(unknown[0], names, path)
    try:
        return msgspec.convert(msgspec.to_builtins(given, enc_hook=lambda number: number.item()), Options)
    except (msgspec.ValidationError, RecursionError) as error:
        if isinstance(error.__cause__, InputError):
            raise InputError(error.__cause__.problem, error.__cause__.remedy, path) from error
        raise _wrong_value(error, path) from error


def named_files(given: Predictions | None) -> list[tuple[str | None, Any]]:
    """Prediction files or tables with their model, where it is named."""
    if isinstance(given, Mapping) and not in_memory(given):
        pairs = [(model, one) for model, several in given.items() for one in as_list(several)]
        return [(model, one if in_memory(one) else str(one)) for model, one in pairs]

    def split(whole: str) -> tuple[str | None, str]:
        model, _, rest = whole.partition("=")
        return (model, rest) if rest and not Path(whole).exists() else (None, whole)

    return [(None, one) if in_memory(one) else split(str(one)) for one in as_list(given)]


def as_list(given: Any) -> list[Any]:
    """A list of each frame's detections is one thing."""
    several = isinstance(given, list | tuple) and not in_memory(given)
    return [] if given is None else list(given) if several else [given]


def by_model(files: Iterable[tuple[str | None, Any]], default: str | None) -> dict[str, list[Any]]:
    """A file without a model's name is the default model's, or else is named after itself."""
    found: dict[str, list[Any]] = {}
    for model, path in files:
        if not (model or default) and in_memory(path):
            raise InputError(
                "nothing says which model each table is from", "Give a mapping from their names."
            )
        found.setdefault(model or default or Path(path).stem, []).append(path)
    return found


def own_predictions(given: Predictions | None) -> dict[str, Any]:
    """One data set's prediction files, by model."""
    files = named_files(given)
    found = by_model(files, UNNAMED_MODEL if len(files) == 1 else None)
    for model, paths in found.items():
        if len(paths) > 1:
            raise InputError(f"two prediction files are for the model {model}", "Name each as MODEL=PATH.")
    return {model: paths[0] for model, paths in found.items()}


def share_predictions(real: Predictions | None, sim: Predictions | None, sims: int) -> list[dict[str, Any]]:
    """Each domain's files. Several of one model follow the order of the simulators."""
    first, files = own_predictions(real), named_files(sim)
    named = {model for model, _ in files}
    if list(first) == [UNNAMED_MODEL] and len(named) == 1:
        first = {named.pop() or UNNAMED_MODEL: first[UNNAMED_MODEL]}
    rest = by_model(files, next(iter(first), UNNAMED_MODEL) if len(first) < 2 else None)
    for model, paths in rest.items():
        if len(paths) != sims:
            problem = f"the model {model} has {len(paths)} simulated prediction files for {sims} simulators"
            raise InputError(problem, "Give one for each simulator, in their order, as MODEL=PATH.")
    return [first, *({model: paths[at] for model, paths in rest.items()} for at in range(sims))]


def name_models(given: Models | None) -> list[tuple[str | None, Model]]:
    return list(given.items()) if isinstance(given, Mapping) else [(None, model) for model in as_list(given)]
