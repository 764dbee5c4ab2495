import numpy as np
import pytest
import torch
from scipy import signal
from torch_fidelity import metric_fid, metric_isc, metric_kid, metric_prc

from simgap.stats import feature_sets
from simgap.stats.jackknife import half_width


def features(frames, size, seed, shift=0.0):
    return np.abs(np.random.default_rng(seed).normal(shift, 1, (frames, size))).astype(np.float32)


@pytest.mark.parametrize(("frames", "size"), [(20, 128), (300, 32)])
def test_equal_torch_fidelity(frames, size):
    real, sim = features(frames, size, 0), features(frames, size, 1, 0.7)
    first, second = torch.tensor(real).double(), torch.tensor(sim).double()
    fitted = map(metric_fid.fid_features_to_statistics, (first, second))
    theirs = metric_fid.fid_statistics_to_metric(*fitted, False)
    theirs |= metric_kid.kid_features_to_metric(first, second, kid_subsets=1, kid_subset_size=frames)
    theirs |= metric_isc.isc_features_to_metric(second * 3, splits=1)
    ours = {
        "frechet_inception_distance": feature_sets.frechet_distance(real, sim),
        "kernel_inception_distance_mean": feature_sets.kernel_distance(real, sim),
        "inception_score_mean": feature_sets.inception_score(sim * 3),
    }
    assert ours == pytest.approx({name: theirs[name] for name in ours}, rel=1e-4)
    shares = feature_sets.precision(real, sim), feature_sets.recall(real, sim)
    assert shares == pytest.approx(
        metric_prc.calculate_precision_recall_full(second, first)
    )  # It takes sim first.


def test_a_set_against_itself():
    real = features(20, 2048, 0)
    assert feature_sets.frechet_distance(real, real) == pytest.approx(0, abs=1e-8)
    assert feature_sets.precision(real[[0] * 9], real[[0] * 9]) == 1


def test_precision_falls_for_stray_frames_and_recall_for_missing_ones():
    real = features(200, 2, 0)
    wider = np.r_[features(100, 2, 1), features(100, 2, 2, 50)]
    assert feature_sets.precision(real, wider) == pytest.approx(0.5, abs=0.05)
    assert feature_sets.recall(real, wider) > 0.9


def test_kid_is_unbiased_on_sets_of_unequal_size():
    values = [feature_sets.kernel_distance(features(50, 8, n), features(80, 8, n + 999)) for n in range(300)]
    assert abs(np.mean(values)) < 3 * np.std(values) / 300**0.5


DISTANCES = {
    "fid": feature_sets.frechet_distance,
    "kid": feature_sets.kernel_distance,
    "is": lambda real, sim: feature_sets.inception_score(sim),
    "precision": feature_sets.precision,
}


@pytest.mark.parametrize("name", DISTANCES)
@pytest.mark.parametrize(("persistence", "paired"), [(0, False), (0.8, False), (0.8, True)])
def test_intervals_cover_the_mean_over_other_footage(name, persistence, paired):
    random, found = np.random.default_rng(0), []
    for _ in range(100):
        real, other = signal.lfilter([1], [1, -persistence], random.normal(size=(2, 150, 12)), axis=1)[:, 30:]
        sim = (0.8 * real + 0.6 * other if paired else other) + 0.5
        found.append((DISTANCES[name](real, sim), half_width(DISTANCES[name], real, sim)))
    values, halves = np.array(found).T
    assert np.mean(np.abs(values - values.mean()) <= halves) >= 0.89
    assert np.median(halves) < 3.5 * 1.96 * values.std()


def test_one_frame_repeated_gets_no_interval():
    same = features(1, 8, 0).repeat(50, 0)
    assert np.isnan(half_width(feature_sets.frechet_distance, same, features(50, 8, 1)))


def test_a_share_that_is_often_zero_is_still_covered():
    sets = [(features(60, 2, n), features(60, 2, n + 999, 3.9)) for n in range(100)]
    values = np.array([feature_sets.precision(*both) for both in sets])
    halves = [half_width(feature_sets.precision, *both, share=True) for both in sets]
    assert np.mean(values == 0) > 0.2
    assert np.mean(np.abs(values - values.mean()) <= halves) >= 0.9
