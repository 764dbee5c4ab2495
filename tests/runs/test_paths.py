"""Trajectories, and their Fréchet distance."""

import os
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import simgap
from simgap.errors import InputError
from simgap.tasks.runs import frechet

CAR = Path(os.environ.get("SIMGAP_DATA", "absent"), "small-car")


def table(**offsets):
    """Straight paths of 10 m, each so far to the side, or with a list of such offsets along it."""
    x = np.linspace(0, 10, 11)
    return pl.concat(
        pl.DataFrame({"run": run, "scenario": "lane", "point": range(11), "x": x, "y": np.zeros(11) + offset})
        for run, offset in offsets.items()
    )


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 9999), st.integers(1, 12), st.integers(1, 12), st.floats(1, 3))
def test_pruning_gives_the_recursive_definition(seed, count, other, slack):
    first, second = (
        np.random.default_rng([seed, at]).normal(size=(n, 2)) for at, n in enumerate((count, other))
    )

    @cache
    def leash(i, j):
        earlier = [leash(a, b) for a, b in ((i - 1, j), (i, j - 1), (i - 1, j - 1)) if min(a, b) >= 0]
        return max(np.sum((first[i] - second[j]) ** 2), min(earlier, default=0))

    wanted = leash(count - 1, other - 1)
    assert frechet._discrete(first, second, wanted * slack + 1e-12) == pytest.approx(wanted)


def test_a_long_route_hides_no_small_offset():
    straight = np.array([[0, 0], [3000, 0.0]])
    wobbling = np.column_stack([np.linspace(0, 3000, 3001), np.r_[np.tile([0, 0.3], 750), np.zeros(1501)]])
    assert frechet.frechet(straight, wobbling) == pytest.approx(0.3, abs=0.003)


def test_real_repeats_are_the_floor():
    real = table(a=0, b=0.1, c=0.3, again=0.3)
    result = simgap.compare(real.sample(fraction=1, shuffle=True, seed=0), table(a=1, other=2), margin=0.1)
    (check,) = result.checks
    assert check.real == pytest.approx(np.mean([0.2, 0.15, 0.25, 0.25]))
    assert check.sim == pytest.approx(np.mean([1, 2 - 0.4 / 3]))


def test_a_simulation_that_is_nearer_than_real_repeats_passes():
    offsets = dict(zip("abcdefgh", np.linspace(0, 4, 8), strict=True))
    replayed = {run: offset + 0.01 * at for at, (run, offset) in enumerate(offsets.items())}
    assert simgap.compare(table(**offsets), table(**replayed), margin=0.1).passed


def test_the_report_shows_where_paths_part(tmp_path):
    veering = np.maximum(np.arange(11) - 6, 0)
    result = simgap.compare(table(a=0, b=0.1), table(a=veering, b=0.15), margin=0.4)
    (route,) = result.findings.runs.routes
    assert route.partings == [pytest.approx((6.5, 0.5, 6 + 0.5**0.5), abs=0.02)]
    assert "leaves the real path in 1 of 2 runs" in result.save(tmp_path).read_text()


def test_the_gap_from_real_repeats_is_covered():
    """Real and simulated paths have offsets of one law, so the true gap is 0. Each scene is one draw."""
    rng, points = np.random.default_rng(0), pl.DataFrame({"x": [0.0, 0.1]})
    runs = pl.DataFrame({"run": np.tile(range(5), 60), "scenario": np.repeat(range(60), 5)})
    real, sim = (
        runs.with_columns(y=rng.normal(size=300), scene="scenario")
        .join(points, how="cross")
        .sort("scenario", "run", "x")
        for _ in range(2)
    )
    checks = simgap.compare(real, sim, margin=0.05).checks
    assert np.mean([check.low <= 0 <= check.high for check in checks]) >= 0.93


@pytest.mark.parametrize(
    ("real", "options", "message"),
    [
        (pl.concat([table(a=0), table(a=1)]), {}, "run a is in two places at point 0"),
        (pl.concat([table(a=0, b=1), table(a=1)]).drop("point"), {}, "do not stand together"),
        (table(a=0).with_columns(point=pl.format("{} s", "point")), {}, "point is '0 s'"),
        (table(a=0), {"paired": False}, "Drop --unpaired"),
        (table(a=0), {"metric": "frechet:lower"}, "no score of the model"),
    ],
)
def test_paths_that_cannot_be_told_apart_are_refused(real, options, message):
    with pytest.raises(InputError, match=message):
        simgap.compare(real, table(a=0.1), margin=1, **options)


@pytest.mark.skipif(not CAR.exists(), reason="needs SIMGAP_DATA")
def test_the_published_distances_of_the_small_car():
    points, errors = pl.read_csv(CAR / "trajectories.csv"), []
    for system, scenario, domain, _, published in pl.read_csv(CAR / "published.csv").iter_rows():
        real, sim = (points.filter(system=system, scenario=scenario, domain=one) for one in ("real", domain))
        errors.append(abs(simgap.compare(real, sim, margin=0.3).checks[0].sim - published))
    assert len(errors) == 18
    assert max(errors) < 0.003, errors


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(0, 9999), st.integers(1, 30), st.floats(0, 2))
def test_the_bounds_hold_the_distance(seed, count, pace):
    first, second = np.random.default_rng(seed).normal((pace, 0), size=(2, count, 2)).cumsum(1)
    least, most = frechet._bounds(first, second)
    assert least <= frechet._discrete(first, second, np.inf) <= most


def test_a_distance_from_reality_has_no_baseline():
    real, sim = (pl.concat(table(a=y).with_columns(model=pl.lit(m)) for m in "pq") for y in (0, 1))
    with pytest.raises(InputError, match="Drop --baseline"):
        simgap.compare(real, sim, margin=0.3, baseline="p")


def test_paths_in_degrees_do_not_pass_a_margin_in_metres():
    real, sim = (table(a=y).with_columns(pl.col("x", "y") / 111_000 + 48) for y in (0, 5))
    with pytest.raises(InputError, match="spans only 9e-05"):
        simgap.compare(real, sim, margin=0.3)


@pytest.mark.parametrize("name", ["run", "scenario"])
def test_another_spelling_does_not_cut_a_path(name):
    spelt = pl.when(pl.col("point") < 3).then(pl.col(name).str.to_uppercase()).otherwise(name)
    assert len(simgap.read(table(a=0, b=1).with_columns(spelt)).frames) == 2
