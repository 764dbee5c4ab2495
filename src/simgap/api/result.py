"""What all results share: saving, replaying and showing themselves.

Each imports its libraries when it is called, since a program may want only the figures.
"""

import html
from abc import ABC, abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, Generic

import polars as pl

from simgap.core.record import Found, Outcome
from simgap.errors import InputError
from simgap.workflows.gallery.sheet import Sheet, sheet

if TYPE_CHECKING:
    from rich.console import Group

MAX_SHOWN = 600


class Saved(ABC, Generic[Found]):
    """It prints as the terminal summary, and shows as the report in a notebook."""

    def __init__(self, outcome: Outcome[Found]) -> None:
        self._outcome = outcome

    @property
    def findings(self) -> Found:
        """All that `result.json` holds."""
        self._outcome.complete()
        return self._outcome.findings

    @property
    @abstractmethod
    def replay(self) -> str:
        """The study file or the command that repeats this run from any folder, as the report ends with it."""

    def save(self, folder: str | Path) -> Path:
        """Write the report, `result.json` and the tables, and return the report's path."""
        from simgap.workflows import folder as files

        out = Path(folder).expanduser()
        files.save(out, self._outcome)
        return out / files.REPORT

    def __rich__(self) -> "Group":
        from simgap.report import page

        findings = self._outcome.findings
        return page.view(findings.command()).summary(findings)

    def __repr__(self) -> str:
        from simgap.report.terminal import as_text

        return as_text(self)

    def _repr_html_(self) -> str:
        from simgap.report import page

        # In a frame of its own, so that its styles and the notebook's stay apart.
        text = html.escape(page.render(self.findings, self._outcome.thumbnails))
        # Its script may run, but without the notebook's origin it can reach nothing of the notebook.
        style = "width: 100%; height: 48rem; border: 0"
        return f'<iframe srcdoc="{text}" sandbox="allow-scripts" style="{style}"></iframe>'


class WithObjects(Saved[Found]):
    """A result whose frames and objects can be looked at."""

    @property
    @abstractmethod
    def frames(self) -> pl.DataFrame: ...

    @property
    @abstractmethod
    def objects(self) -> pl.DataFrame: ...

    def show(
        self, rows: pl.DataFrame, *, limit: int = 24, crop: bool = True, pictures: bool | None = None
    ) -> Sheet:
        """Draw the first `limit` of any rows of `objects` or `frames`, for a notebook or to `save`.

        Without `crop`, an object is shown in its whole frame. If the run had its pictures turned off, only
        outlines are drawn unless `pictures` is true.
        """
        if not isinstance(rows, pl.DataFrame):
            remedy = "Give rows of result.objects or result.frames, such as result.objects.head()."
            raise InputError(f"show takes a Polars table, and not {type(rows).__name__}", remedy)
        if not 1 <= limit <= MAX_SHOWN:
            raise InputError(f"limit is {limit}", f"Give a number from 1 to {MAX_SHOWN}.")
        pictures = self.findings.options.pictures if pictures is None else pictures
        return sheet(
            self._outcome, rows, self.objects, self.frames, limit=limit, crop=crop, pictures=pictures
        )
