"""The commands' options, derived from their declarations."""

from collections import ChainMap
from collections.abc import Callable
from dataclasses import Field, fields
from inspect import Parameter as Argument
from inspect import signature
from pathlib import Path
from typing import Annotated, Any, TypeVar

from cyclopts import Group, Parameter

from simgap.core.options import MODEL_HELP, InputOptions, Options, ReadingOptions

Command = TypeVar("Command", bound=Callable[..., Any])
Flag = Annotated[bool, Parameter(negative=())]
ReportFolder = Annotated[Path, Parameter(help="The folder for the report and the tables.")]
RunFolder = Annotated[Path, Parameter(help="A new or empty folder, or that of an earlier run to go on with.")]
# For the commands that run exactly one.
OneModel = Parameter(help=MODEL_HELP)

_SHARED = {
    option.name: option for group in (InputOptions, ReadingOptions, Options) for option in fields(group)
}


def _panel(group: type) -> dict[Field[Any], Group]:
    return dict.fromkeys(fields(group), Group.create_ordered(group.__name__.removesuffix("Options")))


# The help has a panel for each of these groups. A command's inputs and its own options stand before them.
_PANELS = ChainMap(*map(_panel, (ReadingOptions, *reversed(Options.__bases__))))


def _argument(option: Field[Any]) -> Argument:
    panel = Parameter(group=_PANELS[option]) if option in _PANELS else Parameter()
    parsing = Parameter(**{"show_default": bool(option.default), **option.metadata})
    hint = Annotated[option.type, panel, parsing]  # type: ignore[name-defined]
    return Argument(option.name, Argument.KEYWORD_ONLY, default=option.default, annotation=hint)


def takes(*wanted: type | str) -> Callable[[Command], Command]:
    """Let a command's `**options` stand for these groups of options, and for shared options by name.

    The command then gets only the options that were typed. So those alone override a study file or a plan,
    and no default is repeated on the way.
    """
    declared = list[Field[Any]]()
    for one in wanted:
        declared += [_SHARED[one]] if isinstance(one, str) else fields(one)

    def declare(command: Command) -> Command:
        *own, _ = signature(command).parameters.values()
        arguments = [*own, *(_argument(one) for one in declared if one.metadata.get("parse", True))]
        command.__signature__ = signature(command).replace(parameters=arguments)  # type: ignore[attr-defined]
        return command

    return declare
