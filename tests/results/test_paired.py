import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import stats

from fsbench import FsbenchError
from fsbench.results.paired import holm, paired_test


def test_a_case_worked_by_hand():
    found = paired_test([80, 60, 90, 70], [70, 60, 70, 60])
    assert (round(found.difference, 2), round(found.ci95, 2), round(found.p, 4)) == (10, 12.99, 0.0917)
    assert (found.wins, found.ties, found.losses) == (3, 1, 0)


@given(st.lists(st.tuples(st.integers(0, 100), st.integers(0, 100)), min_size=2, max_size=50))
def test_agrees_with_scipy(pairs):
    assume(len({a - b for a, b in pairs}) > 1)
    first, second = zip(*pairs, strict=True)
    found, expected = paired_test(first, second), stats.ttest_rel(first, second)
    assert found.p == pytest.approx(expected.pvalue)
    assert found.difference + found.ci95 == pytest.approx(expected.confidence_interval().high)


def test_a_constant_difference():
    assert paired_test([1, 2], [1, 2]).p == 1
    assert paired_test([2, 3], [1, 2]).p == 0


def test_a_longer_run_is_cut_to_the_common_prefix():
    assert paired_test([80, 60, 0, 0], [70, 55]) == paired_test([80, 60], [70, 55])
    with pytest.raises(FsbenchError, match="at least 2"):
        paired_test([80], [70, 55])


def test_holm_keeps_the_order_and_never_falls():
    assert holm([0.04, 0.01, 0.03, 0.005]) == pytest.approx([0.06, 0.03, 0.06, 0.02])
    assert holm([0.9, 0.6]) == [1, 1]
