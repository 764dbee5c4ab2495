"""Real and simulated runs in one table."""

import numpy as np
import polars as pl
import pytest

import simgap


def runs(domain, model, shift):
    ttc = 2 + shift + np.random.default_rng([ord(domain[0]), ord(model)]).normal(0, 0.1, 60)
    return pl.DataFrame({"run": range(60), "scenario": range(60), "ttc": ttc}).with_columns(
        domain=pl.lit(domain), model=pl.lit(model)
    )


TABLE = pl.concat(
    [
        runs("sim", "a", 0),
        runs("sim", "b", 1),
        runs("real", "a", 0),
        runs("real", "b", 0),
        runs("vil", "a", 0),
    ]
)


def test_each_other_domain_is_a_simulator(tmp_path):
    TABLE.write_csv(path := tmp_path / "runs.csv")
    result = simgap.compare(path, margin=0.2)
    assert {(one.simulator, one.model): one.verdict for one in result.checks} == {
        ("sim", "a"): "equivalent",
        ("sim", "b"): "different",
        ("vil", "a"): "equivalent",
        ("vil", "b"): "untested",
    }
    real, sim = (TABLE.filter(domain=domain, model="a")["ttc"].mean() for domain in ("real", "sim"))
    assert result.checks[0].gap == pytest.approx(sim - real)
    (tmp_path / "again.toml").write_text(result.replay)
    for again in (tmp_path / "again.toml", TABLE):
        found = simgap.compare(again, margin=0.2).checks
        assert [(one.simulator, one.verdict) for one in found] == [
            (one.simulator, one.verdict) for one in result.checks
        ]


def test_tables_in_the_wrong_order_are_refused():
    real, sim = runs("Real", "a", 0), runs("sim", "a", 1)
    options = {"metric": "ttc:higher", "side": "optimistic", "margin": 0.2}
    assert not simgap.compare(real, sim, **options).passed
    with pytest.raises(simgap.InputError, match="Give the real runs first"):
        simgap.compare(sim, real, **options)


def test_a_variation_chooses_one_simulator():
    result = simgap.compare(TABLE, variation="Sim", margin=0.2)
    assert [(one.simulator, one.verdict) for one in result.checks] == [
        ("sim", "equivalent"),
        ("sim", "different"),
    ]
    for name in ("rig", "real"):
        with pytest.raises(simgap.InputError, match="Choose from sim, vil"):
            simgap.compare(TABLE, variation=name, margin=0.2)
