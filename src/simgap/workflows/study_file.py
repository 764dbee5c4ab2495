"""Reading a study file."""

import os
from collections.abc import Collection, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from simgap.core.options import MAYBE_PATHS, Options, parse_classes
from simgap.errors import InputError
from simgap.io.documents import convert, read_toml
from simgap.runtime.callables import runs_code
from simgap.workflows.study import ALIGN, Domain, Study, as_list, closest, located, make_options, name_models

# A model of the user's may well be called inception or encoder.
_TOP_KEYS = {"classes", "out", *(option.name.rstrip("_") for option in fields(Options))} - set(MAYBE_PATHS)
_KEYS = "See the study file's keys in docs/reference.md."
# These stand under a data set's heading, or at the top for each data set that states none.
_FOR_EACH = ("task", "format", "variation", "legend")
# The command line's names for the keys of a data set.
_ALIASES = {"split": "variation", "real_predictions": "predictions", "sim_predictions": "predictions"}


class _File(msgspec.Struct):
    real: Domain | str
    sim: Domain | str | list[Domain | str]
    model: str | list[str] | dict[str, str] = []
    classes: dict[str, list[str] | str] | list[str] | str = {}
    out: str | None = None
    task: str | None = None
    format: str | None = None
    variation: str | None = None
    legend: str | None = None


def _portable(written: str) -> str:
    """The file may have been written on Windows."""
    return written.replace("\\", "/")


def _from(folder: Path, written: str) -> str:
    return str(folder / os.path.expanduser(_portable(written)))  # noqa: PTH111


def _beside(folder: Path, domain: Domain | str, top: _File) -> Domain:
    domain = Domain(domain) if isinstance(domain, str) else domain
    domain = replace(domain, **{name: getattr(domain, name) or getattr(top, name) for name in _FOR_EACH})
    files = {model: _from(folder, path) for model, path in domain.prediction_files.items()}
    if isinstance(domain.pairs, str) and domain.pairs != ALIGN:
        domain = replace(domain, pairs=_from(folder, domain.pairs))
    exports = [_from(folder, path) for path in as_list(domain.annotations)]
    domain = replace(domain, plan=domain.plan and _from(folder, domain.plan), annotations=exports)
    domain = replace(domain, legend=domain.legend and located(_portable(domain.legend), folder))
    images = domain.images and _from(folder, domain.images)
    return replace(domain, path=_from(folder, domain.path), images=images, predictions=files)


def _out(path: Path, written: str) -> Path:
    out = Path(_from(path.parent, written))
    if "\0" in written or not Path(os.path.realpath(out)).is_relative_to(path.parent.resolve()):
        remedy = "Name a folder within it, or remove `out` and use --out."
        raise InputError(f"out is {written}, which is outside the study file's folder", remedy, path)
    return out


def _refuse_misplaced(table: Any, names: tuple[str, ...], path: Path) -> None:
    """In TOML, a key belongs to the last heading above it. There, an option would pass for a name."""
    for key, value in table.items() if isinstance(table, dict) else ():
        # A class that lists itself among its members is a class, whatever it is called.
        if names and key.replace("-", "_") in _TOP_KEYS and not (isinstance(value, list) and key in value):
            remedy = "Move it to the top of the file, above the first [heading]."
            raise InputError(f"the option {key} stands under [{'.'.join(names)}]", remedy, path)
        if len(names) < 2:  # No table lies deeper than [real.scenes].
            for inner in as_list(value):
                _refuse_misplaced(inner, (*names, key), path)


def _refuse_unknown(content: dict[str, Any], path: Path) -> None:
    own = Domain.__struct_fields__
    top = sorted({*_TOP_KEYS, *MAYBE_PATHS, *_File.__struct_fields__, "check"})
    for key in content:
        name = key.replace("-", "_").rstrip("_")
        name = _ALIASES.get(name, name)
        if name in own and name not in top:
            remedy = f"Write it as {name} under [real] or [[sim]]."
            raise InputError(f"{key} belongs to one data set", remedy, path)
        if name not in top or key in _ALIASES:
            raise InputError(f"there is no option {key}", closest(name, top, "The options are"), path)
    for heading in ("real", "sim"):
        for domain in (one for one in as_list(content.get(heading)) if isinstance(one, dict)):
            for key in (key for key in domain if key not in own):
                remedy = closest(_ALIASES.get(key.replace("-", "_"), key), own, "Its keys are")
                raise InputError(f"[{heading}] has no key {key}", remedy, path)


def _refuse_idle(options: Options, changed: Collection[str], path: Path) -> None:
    """A stricter margin that no check takes would pass for having been met."""
    for name in (name for name in ("margin", "side", "min_score") if name in changed):
        if options.checks and all(getattr(one, name) is not None for one in options.checks):
            problem = f"every check states its own {name}, so --{name.replace('_', '-')} would change nothing"
            raise InputError(problem, "Change it in the checks, or remove it from them.", path)


def read_study(path: Path, overrides: Mapping[str, Any], *, run_code: bool) -> Study:
    """Paths in the file start from its folder. It may come from someone else, and is trusted with little."""
    content = read_toml(path, dict[str, Any], _KEYS)
    if "check" in content and "checks" in content:
        raise InputError("there are both [[check]] and [[checks]]", "Write [[check]] for each.", path)
    _refuse_misplaced({key: one for key, one in content.items() if key not in ("check", "checks")}, (), path)
    _refuse_unknown(content, path)
    given = convert(content, _File, _KEYS, path)
    if not as_list(given.sim):
        raise InputError("there is no simulated data", _KEYS, path)
    folder = path.parent.absolute()
    models = [(name, located(_portable(str(one)), folder)) for name, one in name_models(given.model)]
    options = {
        name.replace("-", "_"): value
        for name, value in content.items()
        if name not in _File.__struct_fields__
    }
    for name in MAYBE_PATHS:
        if isinstance(options.get(name), str):
            options[name] = located(_portable(options[name]), folder)
    risks = [f"the model {model} runs code when it is opened" for _, model in models if runs_code(model)]
    if "ray" not in overrides and options.get("ray", "local") != "local":
        risks.append("its Ray cluster would get your frames, and could run code here")
    if risks and not run_code:
        raise InputError(risks[0], "If you trust it, add --run-code.", path)
    settled = make_options(options | dict(overrides), path)
    _refuse_idle(settled, [name for name, value in overrides.items() if value != options.get(name)], path)
    return Study(
        [(_beside(folder, domain, given), None) for domain in (given.real, *as_list(given.sim))],
        list(models),
        parse_classes(given.classes) or None,
        settled,
        _out(path, given.out) if given.out else None,
    )
