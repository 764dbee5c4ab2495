"""Ranks failures by how much better their counterparts do in the other domain."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from simgap.core.dataset import CORNERS
from simgap.workflows.gallery.canvases import usual_size
from simgap.workflows.gallery.failures import HEIGHT, DomainCases
from simgap.workflows.gallery.groups import Query

# With more failures in a domain, only the likeliest of each query are given a counterpart.
MAX_CANDIDATES = 5000
_MIN_CANDIDATES = 30
# Those are sought among so many of its failures, evenly spaced.
_MAX_SEARCHED = 100_000
# Like cases are sought on so many frames, among so many cases of a scene and class. A failure is weighed
# against so many of them.
_MAX_FRAMES, _MAX_ALIKE, _NEIGHBOURS = 5000, 1000, 10
# So many neighbouring frames of a long recording show much the same.
_BLOCK = 50


def _candidates(
    domain: DomainCases, other: DomainCases | None, inside: Sequence[pl.Series | None]
) -> np.ndarray:
    """Positions in the domain's failures. `other` is the other domain, if their frames are paired."""
    failures = domain.failures
    if len(failures) <= MAX_CANDIDATES:
        return np.arange(len(failures))
    # A failure is likely to be one-sided if its frame has more of them than the paired frame does.
    promise, places = failures["error"].to_numpy(), failures["position"].to_numpy()
    if other:
        own, others = (
            np.bincount(one.failures["position"], one.failures["error"], len(one.frames))
            for one in (domain, other)
        )
        promise = promise - np.abs(promise) * (others / np.maximum(np.abs(own), 1e-9)).clip(-1, 1)[places] / 2
    # Ties are broken at random, so that they come from the whole recording.
    order = 1e-9 * np.random.default_rng(0).random(len(promise)) - promise
    best, each = [], max(MAX_CANDIDATES // len(inside), _MIN_CANDIDATES)
    for rows in (rows.arg_true().to_numpy() for rows in inside if rows is not None):
        rows = rows[:: len(rows) // _MAX_SEARCHED + 1]
        best.append(rows[np.argpartition(order[rows], each)[:each]] if len(rows) > each else rows)
    return np.unique(np.concatenate(best)).astype(int)


def _beside(own: pl.DataFrame, others: pl.DataFrame, found: np.ndarray) -> pl.DataFrame:
    """With the columns of each one's counterpart. `found` is its position in `others`, or -1."""
    rows = pl.Series(found).replace(-1, None)
    return own.hstack(others.select(pl.all().gather(rows).name.prefix("other_")))


def _same(domains: Sequence[DomainCases], chosen: Sequence[pl.DataFrame]) -> list[pl.DataFrame]:
    places = np.unique(np.concatenate([one["position"] for one in chosen]))
    tables = [one.on(places) for one in domains]
    zoom = usual_size(domains[0], tables[0]) / usual_size(domains[1], tables[1])
    # Images that differ by a few pixels are cropped, and not scaled.
    zoom = zoom if np.abs(zoom - 1).max() > 0.03 else np.ones(2)
    real, sim = (one.drop("position").with_columns(index=one["position"].cast(pl.UInt32)) for one in tables)
    forth, back = domains[0].cases.counterparts(real, sim, zoom), np.full(len(sim), -1)
    back[forth[forth >= 0]] = np.flatnonzero(forth >= 0)
    ranked = []
    for own, table, others, found in zip(chosen, tables, tables[::-1], (forth, back), strict=True):
        at = own["row"].replace_strict(table["row"], np.arange(len(table)), return_dtype=pl.Int64)
        # A label does not fail in the same way as a prediction without one.
        alike = pl.col("label") == pl.col("other_label") if "label" in own.columns else pl.lit(True)
        rival = pl.when(alike).then("other_error").fill_null(0)
        ranked.append(
            _beside(own, others, found[at.to_numpy()]).with_columns(_excess=pl.col("error") - rival)
        )
    return ranked


def _traits(domain: DomainCases, cases: pl.DataFrame) -> np.ndarray:
    traits = [pl.col(name) for name in domain.cases.alike]
    if "left" in cases.columns:
        width, height = usual_size(domain, cases)
        centre = (pl.col("left") + pl.col("right")) / 2
        traits += [(HEIGHT.clip(1e-3) / height).log(), centre / width / 2, pl.col("bottom") / height]
    # With nothing else to go by, a like case is one from as far into the recording.
    traits = traits or [pl.col("position") / len(domain.frames)]
    return np.nan_to_num(np.column_stack([cases.select(trait).to_series() for trait in traits]))


def _nearest(points: np.ndarray, pool: np.ndarray) -> np.ndarray:
    """For each point, its nearest neighbours in the pool, the very nearest first."""
    apart = (pool**2).sum(1) - 2 * points @ pool.T
    near = np.argpartition(apart, min(_NEIGHBOURS, len(pool)) - 1)[:, :_NEIGHBOURS]
    return np.take_along_axis(near, np.take_along_axis(apart, near, 1).argsort(kind="stable"), 1)


def _like(domain: DomainCases, own: pl.DataFrame, other: DomainCases) -> pl.DataFrame:
    """The nearest case is shown. The mean of several ranks it, so that no lucky one is picked out."""
    others = other.on(np.arange(0, len(other.frames), len(other.frames) // _MAX_FRAMES + 1))
    others = others.filter(pl.col("outcome") != "ignored", pl.col("error").is_not_null())
    keys = [name for name in ("scene", "class", "label") if name in own.columns]
    traits, errors = (_traits(domain, own), _traits(other, others)), others["error"].to_numpy()
    own_groups, groups = (
        one.select(keys).with_row_index("_at").group_by(keys).all() for one in (own, others)
    )
    found, rival = np.full(len(own), -1), np.zeros(len(own))
    for *_, rows, pool in own_groups.join(groups, on=keys, nulls_equal=True).iter_rows():
        pool = np.array(pool[:: len(pool) // _MAX_ALIKE + 1])
        near = pool[_nearest(traits[0][rows], traits[1][pool])]
        found[rows], rival[rows] = near[:, 0], errors[near].mean(1)
    return _beside(own, others, found).with_columns(_excess=pl.col("error") - rival)


def _lopsidedness(domain: DomainCases, other: DomainCases) -> pl.Expr:
    """For each scene, by how much more the domain fails on a frame than the other does."""
    means = [
        one.failures.group_by("scene")
        .agg(pl.sum("error"))
        .join(one.scenes.rename("scene").value_counts(), on="scene")
        .select("scene", pl.col("error") / pl.col("count") * sign)
        for one, sign in ((domain, 1), (other, -1))
    ]
    scenes, apart = pl.concat(means).group_by("scene").sum()
    return pl.col("scene").replace_strict(scenes, apart, default=0, return_dtype=pl.Float64)


def candidates(domains: Sequence[DomainCases], queries: Sequence[Query], paired: bool) -> pl.DataFrame:
    """Failures of any `_side`, by their position `_at` there, with their counterparts. The worst is first."""
    pairs, chosen = list(zip(domains, domains[::-1], strict=True)), []
    for side, (domain, other) in enumerate(pairs):
        at = _candidates(domain, other if paired else None, [one.inside[side] for one in queries])
        chosen.append(
            domain.failures[at].with_columns(_side=side, _at=at, _scene=_lopsidedness(domain, other))
        )
    if len(domains) == 1:
        chosen = [chosen[0].with_columns(_excess="error")]
    elif paired:
        chosen = _same(domains, chosen)
    else:
        chosen = [_like(domain, own, other) for own, (domain, other) in zip(chosen, pairs, strict=True)]
    tables = []
    for domain, own in zip(domains, chosen, strict=True):
        sequences = domain.scored.dataset.frames["sequence"].gather(own["index"])
        block = pl.col("position") // min(len(domain.frames) // 50 + 1, _BLOCK)
        tables.append(own.with_columns(_sequence=sequences, _block=block))
    found = pl.concat(tables, how="vertical_relaxed")
    # Of equal failures, those in the scene that differs most come first, and then the largest.
    large = [HEIGHT] if set(CORNERS) <= set(found.columns) else []
    return found.sort("_excess", "_scene", *large, "error", descending=True, maintain_order=True)
