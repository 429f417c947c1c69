from pathlib import Path

import pytest

from fsbench import FsbenchError
from fsbench.evaluation.entries import plan_entries
from tests.helpers import run_tiny

CLEAN = "lr = 0.002\nsteps = 1\n\n[datasets.digits]\nlr = 0.003\n"


def method(settings=None, file=None, dataset=""):
    return plan_entries(["ett"], settings, file)[0][0].method_for(dataset)


def test_text_becomes_the_fields_type():
    found = method({"lr": "1e-3", "steps": "7", "prefix": "none", "prefix_width": "None"})
    assert (found.lr, found.steps, found.prefix, found.prefix_width) == (1e-3, 7, "none", None)


@pytest.mark.parametrize(
    ("key", "value"), [("lr", "nan"), ("lr", "-1"), ("lr", "0,001"), ("steps", "1.5"), ("adapter", "x")]
)
def test_bad_values_are_refused(key, value):
    with pytest.raises(FsbenchError, match=f"Setting {key} of ett cannot be '{value}'"):
        method({key: value})


@pytest.mark.parametrize("text", [CLEAN, "\ufeff" + CLEAN.replace("\n", "\r\n"), CLEAN.replace("lr", "ett.lr")])
def test_set_beats_a_data_sets_override_which_beats_the_file(text):
    Path("mine.toml").write_bytes(text.encode())
    assert method(file="mine.toml", dataset="omniglot").lr == 0.002
    assert method(file="mine.toml", dataset="digits").lr == 0.003
    assert method({"lr": 0.004}, "mine.toml", "digits").lr == 0.004


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("digits", "digit"), "Did you mean 'digits'"),
        (CLEAN.replace("datasets.", ""), r"\[datasets.NAME\]"),
        (CLEAN + "step = 3", "Did you mean 'steps'"),
        ("adapter = linear", "not valid TOML"),
    ],
)
def test_a_mistake_in_the_file_is_never_ignored(text, message):
    Path("mine.toml").write_text(text)
    with pytest.raises(FsbenchError, match=message):
        run_tiny("ett", settings_file="mine.toml")


def test_the_authors_learning_rates_are_marked_as_chosen_on_test_classes():
    assert [method(file="ett-authors", dataset=name).lr for name in ("traffic_sign", "fungi", "dtd")] == [
        5e-3,
        5e-4,
        1e-3,
    ]
    protonet, ett = run_tiny(["protonet", "ett"], settings_file="ett-authors", settings={"steps": 0}, episodes=1)
    assert protonet.settings_source is None
    assert ett.settings_source.chosen_on.startswith("test classes")


def test_a_methods_file_leaves_the_other_methods_alone():
    _, other = plan_entries(["ett", "lt_ncc"], {}, "ett-authors")[0]
    assert (other.method_for("traffic_sign").lr, other.source) == (1, None)


def test_a_data_sets_override_wins_however_each_is_addressed():
    Path("mine.toml").write_text("ett.lr = 0.5\n[datasets.digits]\nlr = 0.1")
    assert method(file="mine.toml", dataset="digits").lr == 0.1


def test_a_result_says_when_the_files_value_was_not_used():
    (entry,), _ = plan_entries(["ett"], {"lr": 7, "ett.steps": 3}, "ett-authors")
    assert entry.source.replaced == ("lr", "steps")
