"""The errors that users can mend themselves. The command line prints them and exits with 2."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from os import PathLike


class InputError(ValueError):
    """Bad input: what is wrong, where it is, and what to do about it."""

    def __init__(
        self, problem: str, remedy: str, path: str | PathLike[str] | None = None, line: int | None = None
    ) -> None:
        super().__init__(problem, remedy, path, line)
        self.problem, self.remedy, self.path, self.line = problem, remedy, path, line

    def __str__(self) -> str:
        place = "" if self.path is None else f"{self.path}{f', line {self.line}' if self.line else ''}: "
        return f"{place}{self.problem}. {self.remedy}"

    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of the traceback, which says nothing about a user's files."""
        return [f"{type(self).__name__}: {self}"]


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wrap the imports of an optional dependency, so that its absence says what to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(
            f"This needs {error.name}, which is not installed",
            f'Run pip install ".[{extra}]" in the simgap checkout.',
        ) from error


def some(names: Iterable[object], most: int = 6) -> str:
    """The first few names, for a message."""
    first = [str(name) for name in islice(names, most + 1)]
    return ", ".join(first[:most]) + (", ..." if len(first) > most else "")
