import shlex
from pathlib import Path

import pytest

import fsbench
from fsbench import FsbenchError
from fsbench.data import benchmarks, load_benchmark
from fsbench.reports.leaderboard import checkout
from fsbench.reports.leaderboard.boards import load_boards
from fsbench.reports.leaderboard.recipe import commands
from fsbench.reports.leaderboard.rules import Entry
from fsbench.reports.tracks import BASE, IMAGENET, LARGER
from tests.reports.make import cli, rescored, result, trained


def board(title):
    """Texts by section, method and header."""
    (found,) = (each for each in load_boards() if each.title == title)
    return {
        section: {line["Method"].text: {header: cell.text for header, cell in line.items()} for line in lines}
        for section, lines in found.measured.sections.items()
    }


def edited(**fields):
    return result().model_copy(update=fields)


@pytest.mark.parametrize(
    ("make", "fault"),
    [
        (lambda: edited(accuracy=result().accuracy + 0.01), "its episodes average"),
        (lambda: edited(ci95=0.1), "Its interval"),
        (lambda: edited(ci95=None), "Its interval"),
        (lambda: edited(episodes=2000), "scores for 600"),
        (lambda: edited(episodes=0, episode_accuracies=[]), "scores for 0"),
        (lambda: rescored(result(), [each + 2 for each in result().episode_accuracies]), "No number of correct"),
        (lambda: result(scores=[104, 100]), "No number of correct"),
        (lambda: result(episode_hash="beef"), "the hash is not"),
        (lambda: result(episodes=2000, episode_hash="beef"), "the hash is not"),
        (lambda: result(episodes=700, seed=1), "the seed is 1"),
        (lambda: result(benchmark_version=99), "version 99"),
        (lambda: result(split="val"), "No benchmark has"),
        (lambda: result(protocol="5w2s"), "No benchmark has"),
        (lambda: result(data={"status": "partial"}), "is partial"),
        (lambda: result(data={"status": "altered"}), "is altered"),
        (lambda: result(data={"status": "custom"}), "is custom"),
        (lambda: result(data={"status": "records"}), "is records"),
        (lambda: result(dataset="mini_imagenet", data={"images": 2000}), "2,000 images of 20 classes"),
        (lambda: result(episodes=700, data={"fingerprint": "beef"}), "fingerprint differs"),
        (lambda: result(data={"excluded_classes": ["fox"]}), "leaves out 1"),
        (lambda: result(weights={"source": "module"}), "bare module"),
    ],
)
def test_a_faulty_record_cannot_enter(make, fault):
    with pytest.raises(FsbenchError, match=fault):
        Entry.admit(make(), [*benchmarks().values()])


def test_a_faulty_entry_is_left_off_the_board(enter, capsys):
    enter(result("good"), edited(accuracy=99))
    assert [*board("cifar-fs 5w1s")[IMAGENET]] == ["good"]
    assert "Leaving out" in capsys.readouterr().err


def test_tracks_are_ranked_apart(enter):
    enter(
        result("low", 60),
        result("high", 80, transductive=True),
        result("web", 90, weights={"pretraining": "lvd-142m"}),
        result("own", 50, weights=trained()),
        result("borrowed", 40, weights=trained(dataset="mini_imagenet")),
        result("leaky", 45, weights=trained(dataset="fc100")),
        result("short", 85, episodes=599),
        result("shortened", 85, weights=trained(preset="small", max_steps=5)),
        result("small", 85, weights=trained(preset="small")),
    )
    sections = board("cifar-fs 5w1s")
    assert [(name, [(method, row.get("Rank")) for method, row in rows.items()]) for name, rows in sections.items()] == [
        (BASE, [("own", "1")]),
        (IMAGENET, [("high", "1"), ("low", "2"), ("borrowed", "3")]),
        (LARGER, [("web", "1"), ("leaky", "2")]),
        ("Unranked", [(name, None) for name in sections["Unranked"]]),
    ]
    assert sections["Unranked"].keys() == {"short", "shortened", "small"}
    assert sections["Unranked"]["short"]["Notes"] == "under 600 episodes; data unverified"
    assert sections["Unranked"]["small"]["Notes"] == "small training preset; weights not published"
    facts = [
        sections[IMAGENET]["high"][each] for each in ("Pixels", "Pipeline", "Transductive", "Class overlap", "Notes")
    ]
    assert facts == ["224", "standard", "yes", "some", ""]


def test_an_average_needs_all_the_data_sets(enter):
    datasets = load_benchmark("meta-dataset").datasets
    for name, mean, where in (("whole", 60, datasets), ("weak", 40, datasets), ("part", 80, ["omniglot"])):
        enter(*(result(name, mean, dataset=each, protocol="meta-dataset") for each in where))
    rows = board("meta-dataset")[IMAGENET]
    assert [(name, row["Avg. rank"], row["omniglot"][-3:]) for name, row in rows.items()] == [
        ("whole", "1.00", "(2)"),
        ("weak", "2.00", "(3)"),
        ("part", "–", "(1)"),
    ]
    assert rows["part"]["Mean"] == "–"
    assert rows["whole"]["Class overlap"].count("all (ilsvrc_2012)") == 1
    assert rows["whole"]["Notes"].startswith("data unverified (")
    assert "omniglot" not in rows["whole"]["Notes"]


def test_copies_of_an_unpinned_data_set_are_ranked_apart(enter):
    def on(copy, name, mean):
        return result(name, mean, dataset="mini_imagenet", data={"fingerprint": copy})

    enter(on("5ma11", "protonet", 60), on("5ma11", "ett", 70), on("b16", "protonet", 85))
    usual, other = board("mini-imagenet 5w1s"), board("mini-imagenet 5w1s (mini_imagenet copy b16)")
    assert [(name, row["Rank"]) for name, row in usual[IMAGENET].items()] == [("ett", "1"), ("protonet", "2")]
    assert [(name, row["Rank"]) for name, row in other[IMAGENET].items()] == [("protonet", "1")]
    assert "mini_imagenet 5ma11" in fsbench.show_leaderboard()
    assert [each.fault for each in fsbench.verify()] == [None] * 3


def test_records_share_a_board_and_a_stray_copy_takes_no_average_away(enter):
    def on(dataset, name, **data):
        return result(name, dataset=dataset, protocol="meta-dataset", data=data)

    for each in load_benchmark("meta-dataset").datasets:
        enter(on(each, "a"), on(each, "b"), on(each, "converted", status="records", fingerprint="7f"))
    enter(on("dtd", "stray", fingerprint="beef"))
    rows = board("meta-dataset")[IMAGENET]
    assert {name: row["Avg. rank"] for name, row in rows.items()} == dict.fromkeys(["a", "b", "converted"], "2.00")
    assert [*board("meta-dataset (dtd copy beef)")[IMAGENET]] == ["stray"]


def test_a_folders_name_does_not_publish_its_weights():
    for folder in ("random", "random_init"):
        entry = Entry(result(weights=trained() | {"source": folder}), load_benchmark("cifar-fs"))
        assert entry.caveats == ["weights not published"]
        assert commands(entry)[0].startswith("fsbench train")


def test_show_needs_no_clone(enter, clone, tmp_path, monkeypatch):
    enter(result("installed"))
    (clone / "leaderboards").rename(tmp_path / "fsbench_leaderboards")
    monkeypatch.setattr(checkout, "shipped", lambda: tmp_path / "fsbench_leaderboards")
    text = cli("leaderboard", "show")
    assert "installed" in text
    assert "SUN-F" not in text
    assert "SUN-F" in cli("leaderboard", "show", "--benchmark", "cifar-fs", "--published")
    with pytest.raises(FsbenchError, match="not a clone"):
        fsbench.submit(result())


def test_commands_name_the_weights_and_quote_the_settings():
    def words(weights):
        entry = result(weights=weights, settings={"a": "x; y", "b": 1}, changed_settings=["a"])
        lines = (shlex.split(line, comments=True) for line in commands(Entry(entry, load_benchmark("cifar-fs"))))
        return {line[1]: dict(zip(line[2::2], line[3::2], strict=True)) for line in lines if line}

    stock, local = words({}), words(trained(3, preset="small", protocol="5w1s", settings={"all.epochs": 2}))
    assert "--checkpoint" not in stock["run"]
    assert stock["run"]["--set"] == "a=x; y"
    assert (local["train"]["--out"], local["train"]["--seed"]) == (local["run"]["--checkpoint"], "3")
    assert [local["train"][each] for each in ("--preset", "--protocol", "--set")] == ["small", "5w1s", "all.epochs=2"]
    hub = words(trained() | {"source": "hf://me/sun/final", "revision": "abc"})
    assert [*hub] == ["run"]
    assert hub["run"]["--checkpoint"] == "hf://me/sun@abc/final"


def test_the_repositorys_own_entries_pass():
    verdicts = fsbench.verify(checkout=Path(__file__).parents[2])
    assert [str(each) for each in verdicts if each.fault] == []
