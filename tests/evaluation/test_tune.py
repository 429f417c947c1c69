import json
from pathlib import Path

import pytest

import fsbench
from fsbench import FsbenchError
from fsbench.evaluation.entries import plan_entries
from fsbench.evaluation.job import Job
from fsbench.evaluation.tune import Trial, _best
from tests.helpers import TINY, TINY_ARGS, run_tiny, write_method

OPTIONS = TINY | {"protocol": "3w2s3q", "episodes": 6}


@pytest.fixture
def own_data():
    """Two folders of digits, each with three validation classes and three test classes."""
    digits = fsbench.load_dataset("digits")
    for name, first in [("first", 0), ("second", 8)]:
        for digit in range(6):
            folder = Path(name, "val" if digit < 3 else "test", str(digit))
            folder.mkdir(parents=True)
            for place, image in enumerate(digits.images([digits.pool.starts[digit] + first + row for row in range(8)])):
                image.save(folder / f"{place}.png")
    return ["first", "second"]


@pytest.fixture
def signed():
    adapt = "head = fsbench.nearest_centroid(support)\nreturn lambda queries: head(queries) / self.sign"
    return write_method("signed", adapt, body="sign: float = -1\nunused: int | None = 3")


def test_the_winner_becomes_a_settings_file_that_results_cite(own_data, signed):
    tuning = fsbench.tune(signed, grid={"sign": ["-1", "0", "1"], "unused": ["none"]}, dataset=own_data, **OPTIONS)
    assert [trial.accuracies["first"] is None for trial in tuning.trials] == [False, True, False]
    results = [result for trial in tuning.trials for result in trial.results]
    assert {result.split for result in results} == {"val"}
    assert len({result.episode_hash for result in results}) == 2

    (result,) = run_tiny(signed, dataset="first", settings_file=tuning.file)
    assert result.settings == {"sign": 1, "unused": None}
    assert result.settings_source.chosen_on == "validation classes of first, second (6 episodes of 3w2s3q)"


def test_tuning_resumes(own_data, signed, monkeypatch):
    first = fsbench.tune(signed, grid={"sign": [-1, 1]}, dataset="first", **OPTIONS)
    monkeypatch.setattr(Job, "_compute", None)
    assert fsbench.tune(signed, grid={"sign": [-1, 1]}, dataset="first", **OPTIONS) == first


def test_each_data_set_can_have_its_own_winner_and_lend_it(own_data):
    adapt = "return lambda queries: torch.rand(len(queries), support.ways, generator=torch.manual_seed(self.luck))"
    tuning = fsbench.tune(
        write_method("lucky", adapt, body="luck: int = 0"),
        grid={"luck": range(6)},
        dataset=own_data,
        borrow={"traffic_sign": "second"},
        per_dataset=True,
        **OPTIONS,
    )
    for target, judge in [("first", "first"), ("second", "second"), ("traffic_sign", "second")]:
        best = max(tuning.trials, key=lambda trial, judge=judge: round(trial.accuracies[judge], 2))
        assert tuning.best_for[target] == best
        assert plan_entries(["lucky.py"], {}, tuning.file)[0][0].method_for(target).luck == best.settings["luck"]


def test_test_classes_are_never_tuned_on(own_data, signed):
    Path("first/val/0").rename("first/val/3")
    with pytest.raises(FsbenchError, match="Refusing tuning"):
        fsbench.tune(signed, grid={"sign": [1]}, dataset="first", **OPTIONS)
    with pytest.raises(FsbenchError, match="--borrow traffic_sign=omniglot"):
        fsbench.tune(signed, grid={"sign": [1]}, dataset="traffic_sign", **OPTIONS)


def test_another_data_sets_test_classes_are_left_out(real_data):
    tuning = fsbench.tune(
        "protonet", grid={"metric": ["cosine"]}, dataset="cifar_fs", borrow={"fc100": "cifar_fs"}, **OPTIONS
    )
    assert tuning.trials[0].results[0].data.excluded_classes == ["beaver", "beetle", "butterfly", "otter"]


def test_a_bad_value_fails_before_any_trial(own_data, signed):
    with pytest.raises(FsbenchError, match="cannot be 'x'"):
        fsbench.tune(signed, grid={"sign": [1, "x"]}, dataset="first", **OPTIONS)
    assert not Path("tuning").exists()


@pytest.mark.parametrize("options", [{"dataset": ["first", "second"]}, {"borrow": {"second": "first"}}])
def test_the_test_classes_of_own_data_are_left_out_too(own_data, signed, options):
    Path("first/test/5").rename("first/val/4x")
    Path("second/test/5").rename("second/test/4x")
    tuning = fsbench.tune(signed, grid={"sign": [1]}, **options, **OPTIONS)
    assert tuning.best.results[0].data.excluded_classes == ["4x"]


def test_a_misspelt_borrower_is_refused(own_data, signed):
    with pytest.raises(FsbenchError, match="Did you mean 'traffic_sign'"):
        fsbench.tune(signed, grid={"sign": [1]}, borrow={"trafic_sign": "first"}, **OPTIONS)


def test_a_singular_matrix_loses_its_trial_and_a_repeated_grid_adds_up(own_data, cli):
    adapt = "torch.linalg.inv(self.ridge * torch.eye(2))\nreturn fsbench.nearest_centroid(support)"
    file = write_method("ridge", adapt, body="ridge: float = 1")
    line = f"tune --method {file} --dataset first --protocol 3w2s3q --episodes 2 --grid ridge=0 --grid ridge=1 --json"
    trials = json.loads(cli(line, *TINY_ARGS)[1])["trials"]
    assert [trial["accuracies"]["first"] is None for trial in trials] == [True, False]


def test_a_class_split_gives_a_named_data_set_its_validation_classes(signed):
    Path("mine.json").write_text('{"val": ["0", "1", "2"], "test": ["3", "4", "5"]}')
    tuning = fsbench.tune(signed, grid={"sign": [-1, 1]}, dataset="digits", class_split="mine.json", **OPTIONS)
    assert (tuning.best.settings, tuning.best.results[0].data.classes) == ({"sign": 1}, 3)


def test_rounding_does_not_break_a_tie():
    trials = [Trial({}, [], {"a": a, "b": b}) for a, b in [(76.6666, 36.6667), (80, 33.33335), (70, 40)]]
    assert _best(trials, ["a", "b"]) is trials[0]
    assert _best(trials, ["a"]) is trials[1]
