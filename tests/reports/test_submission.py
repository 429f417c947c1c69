"""Real runs of a tiny network on the embedded digits, through `submit`, `verify` and `build`."""

import json
import shlex
from pathlib import Path

import pytest

import fsbench
from fsbench import FsbenchError, Result
from fsbench.backbones import load_backbone
from fsbench.backbones.checkpoint import save_checkpoint
from fsbench.data import DATASETS
from fsbench.reports.leaderboard.boards import load_boards
from fsbench.reports.leaderboard.replay import disagreement
from tests.reports.make import cli, rescored, result

TINY = {"backbone": "test_vit", "checkpoint": "random", "image_size": 32, "precision": "fp32"}
QUERY = 100 / 75


def run(method="protonet", **options):
    return fsbench.run(method, **TINY | {"episodes": 20} | options)[0]


@pytest.fixture(scope="module")
def honest(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FSBENCH_CACHE", str(tmp_path_factory.mktemp("cache")))
        return run(episodes=600, settings={"metric": "euclidean", "backbone.pool": "mean"})


def fault(record, **options):
    (verdict,) = fsbench.verify(record.save(Path("out")), **options)
    return verdict.fault


def contents(root):
    return {file: file.read_bytes() for file in root.rglob("*") if file.is_file()}


def test_a_new_contributors_whole_path(clone):
    before = contents(clone)
    cli("new", "my_method")
    cli("check", "my_method.py")
    cli("run", "--method", "my_method.py", "--backbone", "test_vit", "--checkpoint", "random", "--image-size", 32)
    method, entry = map(Path, cli("submit", "results").splitlines())
    assert (method, entry.parent) == (Path("methods/my_method.py"), Path("leaderboards/results/quick"))
    Path("my_method.py").unlink()
    assert cli("leaderboard", "verify", "--replay", 20).startswith("ok")
    cli("leaderboard", "build")
    for page in ("index.html", "quick.md"):
        text = Path("site", page).read_text(encoding="utf-8")
        assert "my_method" in text
        assert f"{Result.load(entry).accuracy:.2f}" in text
    assert before.items() <= contents(clone).items()


def test_a_rows_command_reproduces_it(clone, honest):
    fsbench.submit(honest)
    board = load_boards()[0]
    ((row,),) = board.sections.values()
    (command,) = board.commands(row)
    cli(*shlex.split(command)[1:])
    (again,) = map(Result.load, Path("results").glob("*.json"))
    assert (again.key, again.episode_accuracies) == (honest.key, honest.episode_accuracies)


def test_verify_fails_an_edited_mean_and_a_damaged_file_and_goes_on(enter, honest):
    _, edited, damaged = enter(honest, *(honest.model_copy(update={"key": key, "accuracy": 99}) for key in "ab"))
    damaged.write_text("{")
    lines = cli("leaderboard", "verify", code=1).splitlines()
    assert sorted(line.split()[0] for line in lines) == ["FAILED", "FAILED", "ok"]
    assert any(edited.name in line and "its episodes average" in line for line in lines)


def test_foreign_episodes_fail_even_under_the_benchmarks_seed(clone):
    foreign = run(seed=1)
    assert "the seed is 1" in fault(foreign)
    assert "the hash is not" in fault(foreign.model_copy(update={"seed": 0}))
    unpinned = run(seed=1, episodes=21).model_copy(update={"seed": 0})
    assert "not those that its data, protocol and seed give" in fault(unpinned, replay=20)


def test_a_run_on_a_partial_copy_fails_even_if_relabelled(clone, real_data):
    if not (real_data / "traffic_sign").exists():
        pytest.skip("FSBENCH_DATA holds no traffic_sign")
    partial = run(dataset="traffic_sign", protocol="meta-dataset", episodes=2)
    if partial.data.status != "partial":
        pytest.skip("this copy of traffic_sign is not a partial one")
    assert "is partial" in fault(partial)
    relabelled = partial.data.model_copy(update={"status": "complete"})
    assert "but traffic_sign has 39,209" in fault(partial.model_copy(update={"data": relabelled}))


def test_a_backbone_cannot_claim_an_easier_track(clone):
    assert fault(result()) is None
    assert "as base-classes, not imagenet-1k" in fault(result(weights={"pretraining": "base-classes"}))


def test_a_row_cannot_hide_its_settings_or_borrow_a_name(clone, honest):
    hidden = honest.model_copy(update={"changed_settings": ["backbone.pool"]})
    assert "metric=euclidean is not the default" in fault(hidden)
    with pytest.raises(FsbenchError, match="not the default"):
        fsbench.submit(hidden)
    assert "is called protonet" in fault(honest.model_copy(update={"label": "ett"}))
    assert "is called pmf (P>F)" in fault(result("pmf"))
    assert "must be trained first" in fault(result("sun_m"))


def test_replay_checks_what_the_record_says_of_its_checkpoint(clone):
    weights = load_backbone("test_vit", "random", image_size=32)
    config = weights.config.model_copy(update={"training_classes": [*DATASETS["digits"].classes["test"]]})
    save_checkpoint(Path("leaky"), config, weights.backbone.net.state_dict(), {})
    leaky = run(checkpoint="leaky", allow_seen_classes=True)

    def replayed(**changes):
        return fault(leaky.model_copy(update=changes), replay=20, checkpoint="leaky", precision="fp32")

    assert replayed() is None
    assert "trained on 10 of its test" in replayed(data=leaky.data.model_copy(update={"seen_classes": []}))
    assert "is called protonet" in replayed(label="ett")
    assert "understates its cost" in replayed(audit=leaky.audit.model_copy(update={"query_macs": 1}))


def test_verify_reads_the_array_of_run_json(clone):
    records = [result(), result(seed=1)]
    Path("all.json").write_text(json.dumps([each.model_dump(mode="json") for each in records]))
    assert [each.fault is None for each in fsbench.verify("all.json")] == [True, False]


def test_replay_passes_honest_scores_in_either_precision(clone, honest):
    assert fault(honest, replay=20, precision="fp32") is None
    assert fault(honest, replay=600, precision="bf16") is None


def test_replay_catches_scores_two_points_too_high(clone, honest):
    scores = [min(100, each + QUERY * (1 + index % 2)) for index, each in enumerate(honest.episode_accuracies)]
    forged = rescored(honest, scores)
    assert forged.accuracy - honest.accuracy == pytest.approx(2, abs=0.05)
    assert fault(forged) is None
    assert "points higher" in fault(forged, replay=20, precision="fp32")


def test_replay_draws_other_episodes_each_time(clone, honest):
    forged = rescored(honest, [100.0] * 600)
    first, second = (fault(forged, replay=20).partition("(episodes")[2] for _ in range(2))
    assert first != second


def test_replay_judges_each_episode_and_tightens_with_their_number():
    assert "one recorded score" in disagreement([16, -16] + [0] * 18)
    assert disagreement([0.5] * 20) is None
    assert "points higher" in disagreement([0.5] * 600)


def test_replay_refuses_what_it_cannot_check(clone, honest):
    with pytest.raises(FsbenchError, match="at least 20"):
        fault(honest, replay=19)

    def with_weights(**changes):
        return honest.model_copy(update={"weights": honest.weights.model_copy(update=changes)})

    assert "Pass --checkpoint" in fault(with_weights(source="mine"), replay=20)
    assert "not trained as the result says" in fault(with_weights(pretraining="base-classes"), replay=20)


def test_a_refactor_keeps_an_entry_but_a_new_version_or_no_code_does_not(clone, honest):
    file = clone / "baselines" / "protonet.py"
    file.write_text(file.read_text() + "\nUNUSED = 1\n")
    (verdict,) = fsbench.verify(honest.save(Path("out")))
    assert (verdict.fault, verdict.notes) == (None, ["the method's code has changed since"])
    with pytest.raises(FsbenchError, match="made by other code"):
        fsbench.submit(honest)
    assert "is at version 1" in fault(honest.model_copy(update={"method_version": 2}))
    assert "transductive" in fault(honest.model_copy(update={"transductive": True}))
    file.unlink()
    assert "has no methods/protonet.py" in fault(honest)


def test_one_fault_stops_the_whole_submission(clone, honest):
    before = contents(clone)
    with pytest.raises(FsbenchError, match=r"(?s)Nothing was submitted.*the seed is 1"):
        fsbench.submit([honest, honest.model_copy(update={"seed": 1})])
    assert contents(clone) == before


def test_a_first_look_does_not_ride_along(clone, honest):
    outside = honest.model_copy(update={"benchmark": None, "benchmark_version": None, "key": "outside"})
    assert [file.name for file in fsbench.submit([honest, outside])] == [outside.file_name]


def test_an_entry_is_replaced_only_on_request(clone, honest):
    (old,) = fsbench.submit(honest)
    assert fsbench.submit(honest) == []
    newer = honest.model_copy(update={"key": "newer", "precision": "bf16"})
    with pytest.raises(FsbenchError, match="--replace"):
        fsbench.submit(newer)
    new, removed = fsbench.submit(newer, replace=True)
    assert (removed, [*old.parent.iterdir()]) == (old, [new])
    honest.save(old.parent)
    assert sum("the same set-up" in (each.fault or "") for each in fsbench.verify()) == 1


def test_a_new_method_must_be_found_and_come_whole(clone):
    Path("work").mkdir()
    file = Path("work/mine.py")
    file.write_text((clone / "baselines" / "protonet.py").read_text() + "\nimport my_tools\n")
    Path("work/my_tools.py").write_text("")
    mine = run(file)
    with pytest.raises(FsbenchError, match="--method-file"):
        fsbench.submit(mine)
    with pytest.raises(FsbenchError, match=r"imports my_tools\.py"):
        fsbench.submit(mine, method_file=file)
    with pytest.raises(FsbenchError, match="cannot name a file"):
        fsbench.submit(mine.model_copy(update={"method": "../outside"}), method_file=file)
