import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from simgap.stats.groups import Groups, quantiles


@given(st.lists(st.lists(st.integers(0, 5), max_size=6), min_size=1, max_size=5))
def test_one_pass_gives_what_each_group_would(parts):
    groups, values = Groups(np.array([len(one) for one in parts])), np.concatenate(parts).astype(int)
    ordered = groups.sorted(values)
    assert groups.totals(values).tolist() == [sum(one) for one in parts]
    assert groups.totals(values, np.maximum).tolist() == [max(one, default=0) for one in parts]
    assert groups.counts(values, 6).tolist() == [[one.count(code) for code in range(6)] for one in parts]
    assert groups.below(ordered, np.full((len(parts), 1), 3))[:, 0].tolist() == [
        sum(value < 3 for value in one) for one in parts
    ]
    for rows, one in zip(groups.slices, parts, strict=True):
        if one:
            assert quantiles(ordered[rows], (0, 0.3, 1)) == pytest.approx(np.quantile(one, (0, 0.3, 1)))
