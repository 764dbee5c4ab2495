import numpy as np
import pytest
import scipy
from hypothesis import given
from hypothesis import strategies as st
from interval_coverage import persistent
from scipy import stats
from statsmodels.stats.power import TTestIndPower, TTestPower

import simgap
from simgap.core.options import Options
from simgap.stats import mean_gap, variance
from simgap.stats.classical import classical_tests
from simgap.stats.gap import Sampling, difference
from simgap.tasks.detection.matching import match
from simgap.tasks.detection.metrics import AP

DRAWS = 1000


def judge(gaps, truth=0):
    """Coverage, and the median half-width over the 95th percentile of the error."""
    low, estimate, high = np.array([(gap.low, gap.estimate, gap.high) for gap in gaps]).T
    width = np.median(high - low) / 2 / np.quantile(abs(estimate - truth), 0.95)
    coverage = np.mean((low <= truth) & (truth <= high))
    print(f"coverage {coverage:.3f}, width {width:.2f}")
    return coverage, width


@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize(
    ("frames", "correlation"),
    [(30, 0), (1000, 0), (250, 0.9), (250, 0.97), (700, 0.97), (5000, 0.9), (5000, 0.97)],
)
def test_coverage_and_width(frames, correlation, paired):
    rng = np.random.default_rng(frames)
    gaps = [
        mean_gap(*(persistent(rng, frames, correlation) for _ in "rs"), paired=paired) for _ in range(DRAWS)
    ]
    coverage, width = judge(gaps)
    assert coverage >= 0.92
    assert width <= 1.35 or frames * (1 - correlation) / (1 + correlation) < 10


@pytest.mark.parametrize(("frames", "correlation"), [(200, 0), (250, 0.97), (2000, 0.9)])
def test_a_gap_at_the_margin_is_seldom_equivalent(frames, correlation):
    rng = np.random.default_rng(1)
    draws = (
        (persistent(rng, frames, correlation), persistent(rng, frames, correlation) + 0.05)
        for _ in range(DRAWS)
    )
    share = np.mean([mean_gap(*sides).verdict == "equivalent" for sides in draws])
    print(f"equivalent {share:.3f}")
    assert share <= 0.05


@pytest.mark.parametrize(("sequences", "frames"), [(3, 100), (10, 50), (80, 3)])
def test_the_spread_between_sequences_counts(sequences, frames):
    rng, ids = np.random.default_rng(2), np.repeat(np.arange(sequences), frames)

    def side():
        return rng.normal(0, 0.05, sequences)[ids] + rng.normal(0, 0.1, len(ids))

    assert (
        judge([mean_gap(side(), side(), real_sequences=ids, sim_sequences=ids) for _ in range(400)])[0]
        >= 0.92
    )


@pytest.fixture(scope="module")
def drives(data):
    files = {model: data / f"kitti-tracking-predictions/{model}.csv" for model in ("yolox", "rrc")}
    read = simgap.read(data / "kitti-tracking", predictions=files)
    return {model: match(read, model, {"vehicle": ["car", "van", "truck"]}, Options()) for model in files}


def strung_blocks(rng, matches, frames, length):
    """The AP of frames strung together from blocks of this mean length."""
    total, starts = len(matches.dataset.frames), rng.random(frames) < 1 / length
    jumps = rng.integers(total, size=frames + 1)[np.cumsum(starts)]
    return matches.select((jumps + np.arange(frames)) % total).measure(AP)


@pytest.mark.parametrize("model", ["yolox", "rrc"])
@pytest.mark.parametrize(("frames", "length"), [(400, 30), (400, 100), (2000, 30), (2000, 100)])
def test_pooled_ap_on_blocks_of_real_drives(drives, model, frames, length):
    rng, sampling = np.random.default_rng(frames + length), (Sampling(np.zeros(frames, int)),) * 2
    draws = ([strung_blocks(rng, drives[model], frames, length) for _ in "rs"] for _ in range(DRAWS))
    coverage, width = judge([difference(*sides, sampling, margin=0.05) for sides in draws])
    assert coverage >= 0.92
    assert width <= 1.35


def test_a_gap_in_pooled_ap_at_the_margin_is_seldom_equivalent(drives):
    rng, sampling = np.random.default_rng(5), (Sampling(np.zeros(2000, int)),) * 2
    draws = ([strung_blocks(rng, matches, 2000, 30) for matches in drives.values()] for _ in range(DRAWS))
    share = np.mean(
        [difference(*sides, sampling, margin=0.791503 - 0.726978).verdict == "equivalent" for sides in draws]
    )
    print(f"equivalent {share:.3f}")
    assert share <= 0.05


@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize("values", [[], [0.8], [0.8, 0.81, 0.8], [0.8] * 500, [0.2] * 250 + [0.9] * 250])
def test_little_evidence_is_never_equivalent(values, paired):
    assert mean_gap(values, values, paired=paired).verdict == "inconclusive"


def test_equal_twins_of_varied_frames_are_equivalent():
    values = np.random.default_rng(0).random(500)
    gap = mean_gap(values, values, paired=True)
    assert gap.verdict == "equivalent"
    assert gap.low < 0 < gap.high


@given(st.integers(0, 10**6), st.integers(10, 300), st.floats(-5, 5), st.booleans())
def test_swapping_and_shifting(seed, frames, shift, paired):
    real, sim = np.random.default_rng(seed).normal(size=(2, frames))
    gap, swapped = mean_gap(real, sim, paired=paired), mean_gap(sim + shift, real + shift, paired=paired)
    assert gap.low < gap.estimate < gap.high
    assert (gap.low, gap.high) == pytest.approx((-swapped.high, -swapped.low))


@pytest.mark.parametrize(
    "call",
    [
        lambda: mean_gap([1, 2], [1], paired=True),
        lambda: mean_gap([np.inf], [1]),
        lambda: mean_gap([1], [1], margin=0),
        lambda: mean_gap([1, 2], [1], real_sequences=[0]),
    ],
)
def test_bad_series(call):
    with pytest.raises(simgap.InputError):
        call()


def test_classical_tests():
    rng = np.random.default_rng(4)
    real = rng.normal(0, 1, 80)
    sim = 0.6 * real + rng.normal(0.25, 0.8, 80)
    found, differences = classical_tests(real, sim, paired=True), sim - real
    assert found.paired_t_p == pytest.approx(stats.ttest_rel(real, sim).pvalue)
    assert found.welch_p == pytest.approx(stats.ttest_ind(real, sim, equal_var=False).pvalue)
    assert found.cohens_d == pytest.approx(stats.ttest_ind(sim, real).statistic * np.sqrt(2 / 80))
    assert found.power == pytest.approx(
        TTestPower().power(differences.mean() / differences.std(ddof=1), 80, 0.05), abs=0.02
    )
    unpaired = classical_tests(real, sim, paired=False)
    assert unpaired.power == pytest.approx(TTestIndPower().power(found.cohens_d, 80, 0.05), abs=0.02)


@pytest.mark.parametrize(
    ("frames", "memory"), [(11, 1), (63, 20), (700, 1), (700, 200), (9000, 5), (9000, 900)]
)
def test_the_variances_transforms_are_scipys(frames, memory):
    values = np.convolve(np.random.default_rng(0).normal(size=frames + memory - 1), np.ones(memory), "valid")
    assert variance._cosine_terms(values, 7) == pytest.approx(scipy.fft.dct(values, norm="ortho")[1:8])
    centred = values - values.mean()
    lags = scipy.signal.correlate(centred, centred)[frames - 1 :][: frames // 2 * 2] / (centred @ centred)
    pairs = np.minimum.accumulate(lags.reshape(-1, 2).sum(1).clip(0))
    assert variance.correlation_time(values, drift=False) == pytest.approx(max(2 * pairs.sum() - 1, 1))
