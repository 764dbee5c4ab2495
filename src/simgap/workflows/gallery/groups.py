"""What a reader can ask a gallery for: the failures behind a finding, or those with one value of a filter."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, pairwise
from operator import attrgetter
from typing import NamedTuple

import numpy as np
import polars as pl

from simgap.core import requirements
from simgap.core.cases import Topic
from simgap.core.check import VERDICTS, Check
from simgap.core.comparison import Comparison
from simgap.core.dataset import CORNERS
from simgap.core.scenes import ALL
from simgap.core.scored import Scored
from simgap.workflows.gallery.failures import DomainCases

MAX_FILTERS, MAX_VALUES = 12, 24
# So many checks, and as many other findings, have cases of their own.
MAX_FINDINGS = 50
# A column of numbers with more values than this is cut into so many bands.
_BANDS = 4
_SAMPLE = 100_000


class Query(NamedTuple):
    """It becomes a `Group`."""

    filter: str
    value: str
    subject: str
    # For each domain, which of its failures belong. None where it cannot say.
    inside: Sequence[pl.Series | None]
    finding: tuple[str, int] | None = None
    shown: pl.Expr | None = None
    # Where they are not those of `inside`.
    counts: Sequence[dict[str, int] | None] = ()


def everything(domains: Sequence[DomainCases]) -> Query:
    return Query("", "", "", [pl.repeat(True, len(one.failures), eager=True) for one in domains])


def counts(domain: DomainCases, inside: pl.Series | None) -> dict[str, int] | None:
    if inside is None:
        return None
    return {name: int((inside & rows).sum()) for name, rows in domain.by_outcome.items()}


def _identities(failures: pl.DataFrame) -> pl.Series:
    """What stays the same of a failure when its data set is scored again."""
    return failures.select(
        pl.selectors.by_name("index", "class", "outcome", *CORNERS, require_all=False)
    ).hash_rows()


def _in_check(
    domain: DomainCases, check: Check, scored: Scored, frames: np.ndarray | None
) -> tuple[pl.Series, dict[str, int] | None]:
    """The domain's failures that the check counts, and how many it counts. `scored` may be filtered."""
    own = domain if scored is domain.scored else replace(domain, scored=scored)
    if frames is None or (own is domain and not check.where and check.scene in domain.scene_names):
        inside = (own.failures["scene"] == check.scene) | (check.scene == ALL)
    else:
        chosen = np.zeros(len(domain.places), bool)
        chosen[frames] = True
        inside = pl.Series(chosen[own.failures["index"].to_numpy()])
    if check.class_ and "class" in own.failures.columns:
        inside &= own.failures["class"] == check.class_
    if own is domain:
        return inside, counts(own, inside)
    return _identities(domain.failures).is_in(_identities(own.failures.filter(inside)).implode()), counts(
        own, inside
    )


def _badness(check: Check) -> tuple[int, float]:
    return VERDICTS.index(check.verdict), -abs(check.gap or 0) / (check.margin or 1)


def of_checks(
    domains: Sequence[DomainCases], comparison: Comparison, checks: Iterable[tuple[int, Check]]
) -> Iterator[Query]:
    """The worst come first, as they have the first claim on the room in the report."""
    about = attrgetter("scene", "class_", "where", "metric", "iou", "confidence")
    known = {about(one): (scored, frames) for one, scored, frames in requirements.checked_frames(comparison)}
    for at, check in sorted(checks, key=lambda numbered: _badness(numbered[1])):
        scored, frames = known.get(about(check), (None, None))
        if scored and frames:
            sides = [
                _in_check(domains[0], check, scored.real, frames.real),
                _in_check(domains[1], check, scored.sim, frames.sim),
            ]
        elif not scored and not check.where and (check.class_ or check.real is not None):
            # A drive that stands out, or a class that the simulation lacks.
            sides = [_in_check(one, check, one.scored, None) for one in domains]
        else:
            continue
        inside, counted = zip(*sides, strict=True)
        yield Query(
            "", f"Check: {check.name}", f"the check “{check.name}”", inside, ("checks", at), None, counted
        )


def of_topics(topics: Iterable[Topic]) -> Iterator[Query]:
    return (Query("", one.title, one.subject, one.inside, one.finding, one.shown) for one in topics)


def named_apart(queries: Iterable[Query]) -> Iterator[Query]:
    """The page finds a group by its name."""
    seen = Counter[tuple[str, str]]()
    for one in queries:
        seen[one.filter, one.value] += 1
        number = seen[one.filter, one.value]
        yield one._replace(value=f"{one.value} ({number})") if number > 1 else one


def _values(name: str, column: pl.Series) -> Iterator[tuple[str, pl.Expr]]:
    """The commonest values, or bands of about equal shares."""
    value, column = pl.first(), column.drop_nulls().rename("value")
    few = column.gather_every(len(column) // _SAMPLE + 1)
    if column.dtype.is_numeric() and few.n_unique() > 2 * _BANDS:
        edges = np.quantile(few.to_numpy(), np.linspace(0, 1, _BANDS + 1)[1:-1])
        rounded = sorted({float(f"{edge:.3g}") for edge in edges if np.isfinite(edge)} - {few.min()})
        for low, high in pairwise([-np.inf, *rounded, np.inf]):
            band = f"{low:g} to {high:g}" if high < np.inf else f"from {low:g}"
            yield band if low > -np.inf else f"under {high:g}", value.is_between(low, high, "left")
        return
    # Ids and notes have a value for nearly every row, and filter nothing.
    if name != "scene" and few.n_unique() > max(2 * _BANDS, min(len(few) / 3, 10 * MAX_VALUES)):
        return
    counts = few.value_counts().sort("count", "value", descending=[True, False])
    for one in counts["value"].head(MAX_VALUES).sort():
        yield f"{one:g}" if isinstance(one, float) else str(one), value == one


def of_filters(domains: Sequence[DomainCases]) -> Iterator[Query]:
    recorded = [["scene", *one.cases.filters(one.scored)] for one in domains]
    for name in list(dict.fromkeys(chain(*recorded)))[:MAX_FILTERS]:
        columns = [
            one.cases.column(one.scored, one.failures, name) if name in names else None
            for one, names in zip(domains, recorded, strict=True)
        ]
        known = [column.to_frame("value") for column in columns if column is not None]
        values = list(_values(name, pl.concat(known, how="vertical_relaxed").to_series()))
        for value, meets in values if len(values) > 1 else ():
            inside = [None if one is None else one.to_frame().select(meets).to_series() for one in columns]
            yield Query(name, value, f"{name} {value}", inside)
