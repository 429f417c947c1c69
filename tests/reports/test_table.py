import csv
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import fsbench
from fsbench import FsbenchError
from fsbench.evaluation.entries import plan_entries
from tests.reports.make import cli, result, trained


def rows(results=(), **options):
    return [*csv.DictReader(io.StringIO(fsbench.table(results, "csv", **options)))]


def names(*results, **options):
    return [(row["Method"], row["Backbone"]) for row in rows(results, **options)]


def ett(changed=(), **settings):
    defaults = {"lr": 0.1, "steps": 40, "adapter": "offset"}
    return result("ett", settings=defaults | settings, changed_settings=[*settings], **dict(changed))


def test_means_ranks_and_bold():
    scores = {"a": ([80, 82], [60, 62]), "b": ([79, 81], [20, 22]), "c": ([10, 12], [90, 92])}
    results = [
        result(name, scores=values, dataset=dataset)
        for name, both in scores.items()
        for dataset, values in zip(("cifar_fs", "fc100"), both, strict=True)
    ]
    results.append(result("lone", scores=[40, 42]))
    found = [(row["Mean"], row["Avg. rank"]) for row in rows(results)]
    assert found == [("71", "1.75"), ("50.5", "2.25"), ("51", "2"), ("", "")]
    assert fsbench.table(results, "markdown").split("**")[1::2] == ["81.00 ± 12.71", "80.00 ± 12.71", "91.00 ± 12.71"]
    assert "\x1b[1m81.00 ± 12.71\x1b[0m" in fsbench.table(results, ansi=True)


def test_one_episode_has_no_interval():
    assert "80.00\n" in fsbench.table(result(scores=[80]))


def test_a_sweep_is_labelled_by_its_setting():
    assert [name for name, _ in names(ett(), ett(lr=0.5))] == ["ett (lr=0.1)", "ett (lr=0.5)"]


def test_a_wide_ablation_shows_only_what_each_row_changes():
    found = [name for name, _ in names(ett(), ett(lr=0.5), ett(steps=1), ett(adapter="none"))]
    assert found == ["ett", "ett (lr=0.5)", "ett (steps=1)", "ett (adapter=none)"]


def test_a_changed_setting_shows_without_a_row_to_contrast():
    assert names(ett(steps=1)) == [("ett (steps=1)", "vit_small")]


def test_a_settings_file_makes_one_row_unless_set_overrides_it():
    def tuned(dataset, **settings):
        return ett({"dataset": dataset, "settings_source": {"name": "mine", "hash": "ab"}}, **settings)

    both = [tuned("cifar_fs", lr=0.2), tuned("fc100", lr=0.3)]
    assert names(*both) == [("ett (mine settings)", "vit_small")]
    found = [name for name, _ in names(*both, tuned("fc100", lr=0.3, steps=5))]
    assert found == ["ett (mine settings, steps=40)", "ett (mine settings, steps=5)"]


def test_tuned_rows_show_a_hash_only_to_be_told_apart():
    def from_file(name, chosen_on="validation classes of fc100"):
        return ett({"settings_source": {"name": name, "hash": name[-8:], "chosen_on": chosen_on}})

    first, second = from_file("ett-aaaaaaaa"), from_file("ett-bbbbbbbb")
    assert names(from_file("lr-20270104"))[0][0] == "ett (lr-20270104 settings)"
    assert names(from_file("ett-20270104", "not stated"))[0][0] == "ett (ett-20270104 settings)"
    assert names(first)[0][0] == "ett (tuned)"
    assert [name for name, _ in names(first, second)] == ["ett (tuned, file aaaaaaaa)", "ett (tuned, file bbbbbbbb)"]


def test_replacing_a_files_value_makes_another_row():
    Path("mine.toml").write_text("lr = 0.2")

    def tuned(**replaced):
        (entry,), _ = plan_entries(["ett"], replaced, "mine.toml")
        return ett({"settings_source": entry.source.model_dump()}, **{"lr": 0.2} | replaced)

    assert [name for name, _ in names(tuned(), tuned(lr=0.5))] == ["ett (mine settings)", "ett (mine settings, lr=0.5)"]


@pytest.mark.parametrize(
    ("change", "shown"),
    [
        ({"image_size": 96}, "96 px"),
        ({"pipeline": "pmf"}, "pmf pipeline"),
        ({"precision": "bf16"}, "bf16"),
        ({"seed": 3}, "episode seed 3"),
        ({"method_seed": 3}, "method seed 3"),
        ({"method_version": 2}, "version 2"),
        ({"method_hash": "beef"}, "code beef"),
        ({"transductive": True}, "transductive"),
        ({"weights": {"hash": "5678"}}, "weights 5678"),
        ({"weights": {"source": "random"}}, "random weights"),
        ({"weights": trained(stage="teacher", preset="small")}, "sun_m teacher, small preset"),
        ({"settings": {"backbone.pool": "mean"}, "changed_settings": ["backbone.pool"]}, "pool=mean"),
    ],
)
def test_different_set_ups_never_share_a_row(change, shown):
    _, second = names(result(), result(dataset="fc100", **change))
    assert shown in " ".join(second)


@pytest.mark.parametrize(
    ("change", "shown"),
    [
        ({"split": "val"}, "(val)"),
        ({"data": {"status": "partial"}}, "(partial copy)"),
        ({"data": {"fingerprint": "beef"}}, "(copy beef)"),
        ({"data": {"seen_classes": ["fox"]}}, "(classes seen in training)"),
    ],
)
def test_different_data_never_share_a_column(change, shown):
    first, second = rows([result("a"), result("b", **change)])
    assert not first[f"cifar_fs 5w1s {shown}"]
    assert second[f"cifar_fs 5w1s {shown}"]


def test_the_longest_run_counts_and_then_the_newest(capsys):
    runs = [result(scores=[10, 10, 10]), result(scores=[20, 20, 20]), result(scores=[30, 30])]
    for age, run in enumerate(runs):
        os.utime(run.save(Path("results")), (age, age))
    assert [row["cifar_fs 5w1s"] for row in rows("results")] == ["20"]
    assert runs[1].file_name in capsys.readouterr().err


def test_seeds_of_one_recipe_are_pooled_with_their_spread():
    seeds = [result("sun_m", scores=[60 + 2 * seed, 70 + 2 * seed], weights=trained(seed)) for seed in range(3)]
    other = result("sun_m", scores=[1, 2], weights=trained(recipe="bbbb"))
    assert len(rows([*seeds, other])) == 4
    pooled, alone = rows([*seeds, other], pool_seeds=True)
    found = [float(pooled[f"cifar_fs 5w1s{part}"]) for part in ("", " ci95", " sd", " seeds")]
    assert found == pytest.approx([67, 12.7062 * 5, 2, 3], abs=1e-3)
    assert alone["Backbone"] == "vit_small (recipe bbbb)"


def test_costs():
    (row,) = rows(result(), costs=True)
    assert (row["Params (M)"], row["GMACs"], row["s/episode"]) == ("21", "400", "0.1")


def test_meta_datasets_ranks_follow_from_its_figures():
    printed = [14.6, 10.45, 13.55, 10.75, 12.25, 15.55, 9.25, 7.1, 7.25, 2.75, 7.85, 8.75, 8.6, 3.8, 2.5, 1]
    assert [float(row["Avg. rank"]) for row in rows(sources=["meta-dataset"])] == printed


def test_published_rows_stand_apart_and_take_no_rank():
    results = [result(name, mean, protocol=each) for name, mean in (("a", 30), ("b", 20)) for each in ("5w1s", "5w5s")]
    first, second, *published = rows(results, published=True)
    assert (first["Section"], first["Avg. rank"], second["Avg. rank"]) == ("Measured", "1", "2")
    assert {row["Avg. rank"] for row in published} == {""}
    (sun,) = (row for row in published if row["Method"] == "SUN-F")
    assert (sun["cifar_fs 5w1s"], sun["Section"]) == ("77.87", "SUN appendix Table 3: Base classes only")
    assert fsbench.table(results, "markdown", published=True).count("**") == 4
    assert len(rows(result(split="val"), published=True)) == 1


def test_files_folders_and_the_array_of_run_json_agree():
    results = [result("a"), result("b")]
    files = [each.save(Path("results")) for each in results]
    os.utime(files[0], (0, 0))
    Path("results/._a.json").write_bytes(b"\0\5")
    Path("all.json").write_text(json.dumps([each.model_dump(mode="json") for each in results]), encoding="utf-16")
    assert cli("table", *files) == cli("table", "results") == cli("table", "all.json", "results")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"results": "nowhere"}, "no result nowhere"),
        ({"results": "."}, "holds no results"),
        ({}, "no results"),
        ({"results": __file__}, "is not JSON"),
        ({"sources": ["ett-table-9"]}, "Unknown source"),
        ({"sources": ["meta-dataset"], "format": "html"}, "Unknown format"),
    ],
)
def test_mistakes(arguments, message):
    with pytest.raises(FsbenchError, match=message):
        fsbench.table(**arguments)


def test_a_table_imports_nothing_heavy():
    result().save(Path("results"))
    code = "import sys, fsbench.cli; fsbench.table('results', costs=True, published=True); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "matplotlib", "scipy", "numpy"}.intersection(loaded)
