"""simgap.stress"""

from functools import cached_property
from typing import Unpack

import polars as pl

from simgap.api.keywords import StressKeywords, checked
from simgap.api.reading import how_to_read, located_models
from simgap.api.result import Saved
from simgap.api.rows import Rows
from simgap.bars import step
from simgap.core.check import Check
from simgap.core.dataset import Dataset
from simgap.core.options import ReadingOptions, parse_classes, taken
from simgap.errors import InputError
from simgap.workflows import study as spec
from simgap.workflows.domains import Data, open_domain
from simgap.workflows.stress.config import Sweep
from simgap.workflows.stress.curves import Agreement, Curve
from simgap.workflows.stress.findings import Findings
from simgap.workflows.stress.frames import unpredicted
from simgap.workflows.stress.options import SweepOptions
from simgap.workflows.stress.replay import command
from simgap.workflows.stress.run import run_stress
from simgap.workflows.stress.scales import Asked, parse_effects


class Stress(Saved[Findings]):
    """What `stress` found."""

    @property
    def curves(self) -> Rows[Curve]:
        """One for each effect and domain, with its breaking point."""
        return Rows(self.findings.curves)

    @property
    def agreements(self) -> Rows[Agreement]:
        """For each effect, whether the model breaks at the same point in both domains."""
        return Rows(self.findings.agreements)

    @property
    def passed(self) -> bool:
        """Whether every check is `equivalent`."""
        return self.findings.passed

    @property
    def checks(self) -> Rows[Check]:
        """One for each effect, and one for whatever real data the simulation lacks."""
        return Rows(self.findings.checks)

    @property
    def replay(self) -> str:
        return command(self.findings)

    @cached_property
    def frames(self) -> pl.DataFrame:
        """A row for each frame at each measured severity, with the chosen metric as `value`."""
        return self._outcome.table("frames")


@step("Stressing the model")
def stress(
    data: Data,
    sim: Data | None = None,
    *,
    model: spec.Model,
    effects: Asked = (),
    **options: Unpack[StressKeywords],
) -> Stress:
    """Find the severity of blur, darkness, rain and more at which a model breaks, in one domain or two.

    `data` and `sim` are paths or data sets, and the last of them may be a scene of the built-in simulator.
    `effects` lists names, or maps each to its worst severity. `simgap stress --help` explains every option.
    """
    given = checked(options, StressKeywords)
    given["field_of_view"] = tuple(spec.as_list(given.get("field_of_view")))
    sweep = Sweep(effects=parse_effects(effects), **taken(given, SweepOptions))
    models, sides = located_models(model), [data] if sim is None else [data, sim]
    if len(models) != 1:
        raise InputError(f"there are {len(models)} models", "Give one, which is run on the changed frames.")
    settings = how_to_read(len(sides), **taken(given, ReadingOptions))
    domains = [
        open_domain(unpredicted(side) if isinstance(side, Dataset) else side, {}, name, **own)
        for side, name, own in zip(sides, ("real", "sim"), settings, strict=False)
    ]
    classes = parse_classes(given.pop("classes", None) or {}) or None
    return Stress(run_stress(spec.Study(domains, models, classes, spec.make_options(given)), sweep))
