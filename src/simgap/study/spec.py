"""What a study consists of, from arguments or from a study file."""

import difflib
import re
import tomllib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from simgap.data.classes import ClassMap
from simgap.data.dataset import Dataset
from simgap.data.text import read_text, reading
from simgap.errors import InputError
from simgap.models import runs_code
from simgap.options import Options, parse_classes

Model = str | Path | Callable[..., Any]
Predictions = str | Path | Sequence[str | Path] | Mapping[str, str | Path | Sequence[str | Path]]
UNNAMED_MODEL = "model"
ALIGN = "auto"


class Domain(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """The real data or one simulator's: a study file's `[real]` or `[[sim]]`."""

    path: str
    name: str | None = None
    format: str | None = None
    variation: str | None = None
    images: str | None = None
    # By model.
    predictions: dict[str, str] | str = {}
    # A regular expression whose first group takes the sequence from a frame's name.
    sequence: str | None = None
    # One scene for all frames, or each scene's sequences.
    scenes: dict[str, list[str]] | str = {}
    # Each real sequence's twin here, a file of paired frames, or ALIGN.
    pairs: dict[str, str] | str = {}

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


def make_options(given: Mapping[str, Any], path: Path | None = None) -> Options:
    names = [option.name for option in fields(Options)]
    given = {"with_" if name == "with" else name: value for name, value in given.items()}
    given |= {name: as_list(given[name]) for name in ("with_", "road_colours") if name in given}
    for name in given:
        if name not in names:
            close = difflib.get_close_matches(name, [*names, "classes", "model", "real", "sim", "out"], 1)
            remedy = f"Did you mean {close[0]}?" if close else f"The options are {', '.join(names)}."
            raise InputError(f"there is no option {name}", remedy, path)
    try:
        return msgspec.convert(msgspec.to_builtins(given, enc_hook=lambda number: number.item()), Options)
    except msgspec.ValidationError as error:
        if isinstance(error.__cause__, InputError):
            raise InputError(error.__cause__.problem, error.__cause__.remedy, path) from error
        raise InputError(f"an option is wrong ({error})", "See simgap compare --help.", path) from error


def named_files(given: Predictions | None) -> list[tuple[str | None, str]]:
    """Prediction files with their model, where it is named."""
    if isinstance(given, Mapping):
        return [(model, str(path)) for model, paths in given.items() for path in as_list(paths)]
    split = [(str(path), *str(path).partition("=")) for path in as_list(given)]
    return [
        (model, rest) if rest and not Path(whole).exists() else (None, whole)
        for whole, model, _, rest in split
    ]


def as_list(given: Any) -> list[Any]:
    return [] if given is None else list(given) if isinstance(given, list | tuple) else [given]


def by_model(files: Iterable[tuple[str | None, str]], default: str | None) -> dict[str, list[str]]:
    """A file without a model's name is the default model's, or else is named after itself."""
    found: dict[str, list[str]] = {}
    for model, path in files:
        found.setdefault(model or default or Path(path).stem, []).append(path)
    return found


def own_predictions(given: Predictions | None) -> dict[str, str]:
    """One data set's prediction files, by model."""
    files = named_files(given)
    found = by_model(files, UNNAMED_MODEL if len(files) == 1 else None)
    for model, paths in found.items():
        if len(paths) > 1:
            raise InputError(f"two prediction files are for the model {model}", "Name each as MODEL=PATH.")
    return {model: paths[0] for model, paths in found.items()}


def share_predictions(real: Predictions | None, sim: Predictions | None, sims: int) -> list[dict[str, str]]:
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


def name_models(
    given: Model | Sequence[Model] | Mapping[str, Model] | None,
) -> list[tuple[str | None, Model]]:
    return list(given.items()) if isinstance(given, Mapping) else [(None, model) for model in as_list(given)]


class _File(msgspec.Struct):
    real: Domain | str
    sim: Domain | str | list[Domain | str]
    model: str | list[str] | dict[str, str] = []
    classes: dict[str, list[str] | str] | list[str] | str = {}
    out: str | None = None


def _beside(folder: Path, domain: Domain | str) -> Domain:
    domain = Domain(domain) if isinstance(domain, str) else domain
    files = {model: str(folder / Path(path).expanduser()) for model, path in domain.prediction_files.items()}
    if isinstance(domain.pairs, str) and domain.pairs != ALIGN:
        domain = replace(domain, pairs=str(folder / Path(domain.pairs).expanduser()))
    images = domain.images and str(folder / Path(domain.images).expanduser())
    return replace(
        domain, path=str(folder / Path(domain.path).expanduser()), images=images, predictions=files
    )


def read_study(path: Path, overrides: Mapping[str, Any], *, run_code: bool) -> Study:
    """Paths in the file start from its folder."""
    try:
        with reading(path):
            content = tomllib.loads(read_text(path))
        given = msgspec.convert(content, _File)
    except (tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        line = re.search(r"line (\d+)", str(error))
        problem = f"the study file is wrong ({error})"
        raise InputError(problem, "See docs/study.md for its keys.", path, line and int(line[1])) from error
    models = name_models(given.model)
    for at, (name, model) in enumerate(models):
        if (path.parent / re.sub(r":[\w.]+$", "", str(model))).exists():
            models[at] = name, str(path.parent.absolute() / str(model))
        if runs_code(str(models[at][1])) and not run_code:
            raise InputError(
                f"the model {model} runs code when it is opened", "If you trust it, add --run-code.", path
            )
    options = {
        name.replace("-", "_"): value
        for name, value in content.items()
        if name not in _File.__struct_fields__
    }
    for name in ("inception", "encoder", "perceptual", "general_segmenter", "segmenter"):
        if isinstance(options.get(name), str) and (path.parent / options[name]).exists():
            options[name] = str(path.parent.absolute() / options[name])
    return Study(
        [(_beside(path.parent, domain), None) for domain in (given.real, *as_list(given.sim))],
        models,
        parse_classes(given.classes) or None,
        make_options(options | dict(overrides), path),
        path.parent / given.out if given.out else None,
    )
