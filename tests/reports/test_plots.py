import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import fsbench
from fsbench import FsbenchError
from fsbench.reports.plots.accuracy import pareto_front
from tests.reports.make import HOSTILE, cli, result

TINY = {"backbone": "test_vit", "image_size": 48}
TINY_OPTIONS = ["--backbone", "test_vit", "--checkpoint", "random", "--image-size", 48]


def legend(figure):
    return [each.get_text() for each in figure.legends[0].get_texts()]


def test_the_pareto_front():
    assert pareto_front([(3, 60), (1, 50), (1, 55), (2, 70), (4, 70), (5, 71)]) == [(1, 55), (2, 70), (5, 71)]


def test_cost():
    def costing(name, accuracy, adapt):
        return result(name, scores=[accuracy] * 2, audit={"adapt_macs": adapt * 10**9, "query_macs": 0})

    figure = fsbench.plot_cost([costing("a", 60, 1), costing("b", 50, 10), costing("c", 70, 100)])
    (panel,) = figure.axes
    assert [each.lines[0].get_xydata().tolist() for each in panel.containers] == [[[1, 60]], [[10, 50]], [[100, 70]]]
    assert panel.lines[-1].get_xydata().tolist()[:2] == [[1, 60], [100, 70]]
    assert legend(figure) == ["a on vit_small", "b on vit_small", "c on vit_small", "Pareto front"]


def test_a_cost_that_leaves_out_some_work_says_so():
    partly = result(episodes=2, audit={"uncounted": ["a solver"]})
    assert legend(fsbench.plot_cost(partly))[0] == "protonet on vit_small, lower bound on cost"
    assert legend(fsbench.plot_cost(partly, cost="seconds"))[0] == "protonet on vit_small"


def test_names_stay_text_and_the_bytes_repeat():
    results = [result(name, episodes=5) for name in [*HOSTILE, r"$\nosuchsymbol$"]]
    assert len(legend(fsbench.plot_cost(results, "a.svg"))) == len(results) + 1
    fsbench.plot_cost(results, "b.svg")
    assert Path("a.svg").read_bytes() == Path("b.svg").read_bytes()
    assert b"<script" not in Path("a.svg").read_bytes().replace(b"<!-- <script", b"")


def test_shots_and_ways_hold_the_other_fixed():
    accuracies = {"5w10s": 90, "5w1s": 60, "5w5s": 80, "15w1s": 40, "5w2s5q": 1, "meta-dataset": 2}
    results = [result(scores=[value] * 2, protocol=name) for name, value in accuracies.items()]
    for plot, title, points in (
        (fsbench.plot_shots, "cifar_fs 5wKs", [[1, 60], [5, 80], [10, 90]]),
        (fsbench.plot_ways, "cifar_fs Nw1s", [[5, 60], [15, 40]]),
    ):
        (panel,) = plot(results).axes
        assert (panel.get_title(), panel.lines[0].get_xydata().tolist()) == (title, points)
    with pytest.raises(FsbenchError, match="differ in their ways alone"):
        fsbench.plot_ways(results[:3])


def test_a_row_keeps_its_colour_between_plots_and_accuracy_stays_a_percentage():
    swept = [result(scores=[0, 100], protocol=each) for each in ("5w1s", "5w5s")]
    results = [result("other", episodes=2, dataset="fc100"), *swept]
    cost, shots = fsbench.plot_cost(results), fsbench.plot_shots(results)
    assert legend(shots) == ["protonet on vit_small"]
    assert shots.legends[0].legend_handles[0].get_color() == cost.legends[0].legend_handles[1].get_color()
    assert shots.axes[0].get_ylim() == (-1, 101)


def test_training_curves_survive_a_resume_and_a_kill(capsys):
    steps = [{"step": 1, "loss": 3}, {"step": 2, "loss": 9}, {"step": 2, "loss": 2, "val_accuracy": 40}]
    log = Path("run/stages/teacher/metrics.jsonl")
    log.parent.mkdir(parents=True)
    log.write_text("".join(json.dumps(each) + "\n" for each in steps) + '\n{"step": 3, "lo')
    loss, accuracy = (panel.lines[0].get_xydata().tolist() for panel in fsbench.plot_training("run").axes)
    assert (loss, accuracy) == ([[1, 3], [2, 2]], [[2, 40]])
    assert capsys.readouterr().err.startswith("Skipping line 5 ")
    with pytest.raises(FsbenchError, match="no steps"):
        fsbench.plot_training(".")


def test_stages_keep_their_order_in_a_copied_folder_and_across_runs():
    def finish(run, *stages):
        for name in sorted(stages):
            folder = Path(run, "stages", name)
            folder.mkdir(parents=True)
            (folder / "metrics.jsonl").write_text('{"step": 1, "loss": 3}')
            done = dict.fromkeys(stages[: stages.index(name) + 1])
            (folder / "config.json").write_text(json.dumps({"recipe": {"stages": done}}))
        return run

    runs = [finish("a", "supervised", "meta"), finish("b", "teacher", "student", "meta", "feat")]
    Path("b/stages/feat/config.json").unlink()
    titles = [panel.get_title() for panel in fsbench.plot_training(runs).axes]
    assert titles == ["supervised", "teacher", "student", "meta", "feat"]


def test_tsne_moves_only_if_the_method_adapts():
    def places(method, **options):
        figure = fsbench.plot_tsne(
            "digits", method=method, checkpoints=["random"], protocol="3w3s5q", **options, **TINY
        )
        return [np.concatenate([each.get_offsets() for each in panel.collections]) for panel in figure.axes]

    before, after = places("protonet")
    assert before.shape == (24, 2)
    assert np.array_equal(before, after)
    Path("still.toml").write_text("steps = 0\nprefix = 'none'")
    assert np.array_equal(*places("ett", settings_file="still.toml"))
    Path("slip.toml").write_text("[datasets.digitz]\nsteps = 0")
    with pytest.raises(FsbenchError, match="Did you mean 'digits'"):
        places("ett", settings_file="slip.toml")
    same, adapted = places("ett", settings={"steps": 2, "lr": 0.01})
    assert np.array_equal(before, same)
    assert not np.allclose(before, adapted, atol=0.1)


def test_attention_maps_are_distributions_over_the_patches():
    Image.effect_noise((70, 50), 60).save("photo.png")
    figure = fsbench.plot_attention(["photo.png"], checkpoint="random", heads=True, **TINY)
    mean, *heads = (panel.images[1].get_array() for panel in figure.axes[1:])
    assert (mean.shape, len(heads)) == ((3, 3), 2)
    assert mean.sum() == pytest.approx(1)
    assert np.allclose(np.mean(heads, 0), mean)
    with pytest.raises(FsbenchError, match="needs a plain vision transformer"):
        fsbench.plot_attention(["photo.png"], backbone="test_resnet", checkpoint="random")
    with pytest.raises(FsbenchError, match="cannot be read as an image"):
        fsbench.plot_attention([__file__])


def test_the_commands_write_pictures():
    for protocol in ("5w1s", "5w5s", "10w1s"):
        result(episodes=5, protocol=protocol).save(Path("results"))
    two_checkpoints = ["--checkpoint", "random", "--protocol", "3w1s3q"]
    for kind, words in {
        "shots": ["results"],
        "ways": ["results"],
        "tsne": ["--dataset", "digits", *TINY_OPTIONS, *two_checkpoints],
        "attention": ["--dataset", "digits", *TINY_OPTIONS],
    }.items():
        with Image.open(cli("plot", kind, *words).strip()) as picture:
            assert np.asarray(picture).std() > 0
    assert Path(cli("plot", "cost", "results", "--out", "new/cost.PDF").strip()).read_bytes().startswith(b"%PDF")
    with pytest.raises(FsbenchError, match=r"End the name with \.png"):
        cli("plot", "cost", "results", "--out", "results")
