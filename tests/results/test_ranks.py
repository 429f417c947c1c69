from hypothesis import given
from hypothesis import strategies as st

from fsbench.results.ranks import tied_ranks


def test_the_top_of_meta_datasets_imagenet_column():
    means = [71.40, 63.73, 62.76, 59.50, 54.80, 54.10, 53.69, 52.80, 51.92]
    half_widths = [0.90, 0.99, 0.99, 1.10, 1.20, 1.10, 1.07, 1.11, 1.05]
    assert tied_ranks(means, half_widths) == [1, 2.5, 2.5, 4, 6, 6, 6, 8.5, 8.5]


def test_a_wide_interval_ties_with_the_leader_past_a_narrow_one():
    assert tied_ranks([70, 69, 68], [0.1, 0.1, 3]) == [1.5, 3, 1.5]


def test_a_gap_equal_to_the_threshold_is_a_tie():
    assert tied_ranks([64.4, 63.9], [0.3, 0.4]) == [1.5, 1.5]


@given(st.lists(st.tuples(st.floats(0, 100), st.floats(0, 10)), min_size=1))
def test_ties_share_out_the_places(scores):
    assert sum(tied_ranks(*zip(*scores, strict=True))) == len(scores) * (len(scores) + 1) / 2
