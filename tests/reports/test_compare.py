import csv
import io
from pathlib import Path

import pytest

import fsbench
from fsbench import FsbenchError
from tests.reports.make import cli, result


def test_the_command_prints_the_paired_test():
    a, b = result("a", scores=[80, 60, 90, 70]).save(Path()), result("b", scores=[70, 60, 70, 60, 0]).save(Path())
    text = cli("compare", a, b)
    assert all(each in text for each in ("+10.00 ± 12.99", "0.0917", "undecided", "episode-sampling interval"))
    (row,) = csv.DictReader(io.StringIO(cli("compare", b, a, "--format", "csv")))
    assert (row["A - B"], row["Episodes"], row["Losses"]) == ("-10", "4", "3")


def test_pairing_separates_results_whose_intervals_overlap():
    a = result("a", scores=[20, 90, 40, 70, 55, 80])
    b = result("b", scores=[18, 89, 38, 67, 53, 79])
    assert a.accuracy - a.ci95 < b.accuracy
    assert fsbench.compare(a, b)[0].p_holm < 0.01


def test_holm_covers_every_data_set_and_rival(capsys):
    def runs(name, last):
        return [result(name, scores=[70, 60, 70, last], dataset=each) for each in ("cifar_fs", "fc100")]

    found = fsbench.compare(runs("a", 90), runs("b", 60), [*runs("c", 60), result("d", protocol="5w5s")])
    assert [(each.second[0], each.task) for each in found] == [
        (rival, f"{dataset} 5w1s") for dataset in ("cifar_fs", "fc100") for rival in "bc"
    ]
    assert [each.p_holm for each in found] == [min(1, 4 * found[0].p)] * 4
    assert "Nothing to compare d on vit_small" in capsys.readouterr().err


def test_one_folder_is_compared_pair_by_pair():
    found = fsbench.compare([result(name) for name in "abc"])
    assert [each.first[0] + each.second[0] for each in found] == ["ab", "ac", "bc"]
    with pytest.raises(FsbenchError, match="needs two results"):
        fsbench.compare(result())


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"seed": 1}, "seeds are 0 and 1"),
        ({"seed": 1, "episodes": 50}, "seeds are 0 and 1"),
        ({"protocol": "5w5s"}, "protocols are 5w1s and 5w5s"),
        ({"dataset": "fc100"}, "of fc100"),
        ({"split": "val"}, "the val of"),
        ({"data": {"fingerprint": "beef"}}, "different copies"),
        ({"episode_hash": "beef"}, "hashes differ"),
    ],
)
def test_different_episodes_are_refused(change, reason):
    with pytest.raises(FsbenchError, match=f"did not see the same episodes.*{reason}"):
        fsbench.compare(result("a"), result("b", **change))


def test_disjoint_episodes_get_their_own_interval():
    files = [result(name, episodes=8, protocol="5w5s-disjoint").save(Path()) for name in "ab"]
    assert "disjoint-episode interval. It covers new images" in cli("compare", *files)
