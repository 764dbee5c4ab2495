"""The papers' tests against SciPy's and statsmodels'."""

import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.power import TTestPower

from simgap.stats.classical import classical_tests

SIZES = [(3, 3), (4, 5), (6, 11), (12, 700), (99, 100), (100, 100), (101, 300), (2000, 5000)]


@pytest.mark.parametrize(("m", "n"), SIZES)
@pytest.mark.parametrize("ties", [False, True])
def test_they_agree_with_scipy(m, n, ties):
    rng = np.random.default_rng([m, n])
    for shift in (0, 1, 3, 30):
        real, sim = rng.normal(size=m), rng.standard_t(8, n) + shift / m**0.5
        real, sim = (np.r_[0, 1, one[2:].round()] for one in (real, sim)) if ties else (real, sim)
        found, ks = classical_tests(real, sim, paired=False), stats.ks_2samp(real, sim)
        assert found.welch_p == pytest.approx(stats.ttest_ind(real, sim, equal_var=False).pvalue)
        assert found.ks == pytest.approx(ks.statistic)
        assert found.ks_p == pytest.approx(ks.pvalue, rel=0.05 if min(m, n) > 1000 else 1e-6, abs=1e-11)
        wanted = [stats.shapiro(one).pvalue for one in (real, sim)]
        assert [found.real_shapiro_p, found.sim_shapiro_p] == pytest.approx(wanted, rel=1e-4, abs=1e-7)
        assert 0.05 - 1e-9 <= found.power <= 1


@pytest.mark.parametrize("size", [3, 30, 3000])
def test_the_power_is_that_of_statsmodels(size):
    differences = np.random.default_rng(size).normal(2 / size**0.5, 1, size)
    wanted = TTestPower().power(differences.mean() / differences.std(ddof=1), size, 0.05)
    assert classical_tests(np.zeros(size), differences, paired=True).power == pytest.approx(wanted)


def test_constant_series_give_no_p_value():
    same = classical_tests(np.ones(5), np.ones(5), paired=True)
    assert np.isnan([same.welch_p, same.paired_t_p, same.real_shapiro_p, same.cohens_d, same.power]).all()
    assert (same.ks, same.ks_p) == (0, 1)
