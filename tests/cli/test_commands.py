import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import fsbench
from tests.helpers import TINY_ARGS, command


def test_help_and_new_import_nothing_heavy():
    code = "import sys, fsbench.cli; fsbench.new_method('mine'); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"torch", "numpy", "pydantic"} & set(modules)


def test_the_quick_benchmark_is_the_default_and_says_what_it_is(cli):
    code, out, err = cli("run --method protonet --backbone test_vit --checkpoint random")
    assert code == 0
    assert out.splitlines()[2].split()[:5] == ["protonet", "test_vit", "digits", "5w5s", "20"]
    assert "first look" in err
    assert "fsbench run --method protonet --backbone test_vit --checkpoint random --benchmark cifar-fs" in err
    (file,) = Path("results").glob("*.json")
    assert json.loads(file.read_text())["image_size"] == 96


def test_json_has_a_record_for_each_method_and_protocol(cli):
    line = "run --method protonet --method lt_ncc --protocol 2w1s --protocol 3w1s --episodes 1 --set steps=2 --json"
    _, out, err = cli(line, *TINY_ARGS)
    assert "--method lt_ncc --backbone test_vit --checkpoint random --set steps=2 --benchmark cifar-fs\n" in err
    assert [(each["method"], each["protocol"], each["ci95"]) for each in json.loads(out)] == [
        (method, protocol, None) for method in ("protonet", "lt_ncc") for protocol in ("2w1s", "3w1s")
    ]


def test_episodes_lists_image_ids_by_class(cli):
    episodes = json.loads(cli("episodes --dataset digits --protocol 3w2s4q --episodes 2 --json")[1])
    assert len(episodes) == 2
    assert [list(map(len, episodes[0][part])) for part in ("support", "query")] == [[2] * 3, [4] * 3]
    assert set(episodes[0]["classes"]) < set("0123456789")
    assert "Episode hash" in cli("episodes --dataset digits")[1]


@pytest.mark.parametrize(
    ("kind", "member"),
    [
        ("methods", "ett"),
        ("backbones", "vit_small"),
        ("datasets", "fc100"),
        ("benchmarks", "quick"),
        ("pipelines", "sun"),
    ],
)
def test_list(cli, kind, member):
    assert member in [line.split()[0] for line in cli(f"list {kind}")[1].splitlines()]


def test_a_method_authors_commands(cli):
    assert cli("new mine")[0] == cli("check mine.py")[0] == 0
    audit = json.loads(cli("audit --method mine.py --json", *TINY_ARGS)[1])
    assert audit.keys() >= {"backbone_params", "trainable_params", "backbone_macs", "adapt_macs", "query_macs"}
    Path("mine.py").write_text(
        Path("mine.py").read_text().replace("cosine(queries", "cosine(queries - queries.mean(0)")
    )
    code, out, _ = cli("check mine.py")
    assert code == 1
    assert "FAIL  predicts each query on its own" in out


@pytest.mark.parametrize(
    ("line", "cause", "mend"),
    [
        ("--method et", "Unknown method 'et'", "Did you mean 'ett'?"),
        ("--method mine.py", "no method file mine.py", "fsbench new mine"),
        ("--method ett --set rate=1", "Unknown setting of ett 'rate'", "Choose from: adapter, lr"),
        ("--method ett --set lr", "'lr' is not", "KEY=VALUE"),
        ("--method ett --protocol 5way", "Unknown protocol '5way'", "NwKs"),
        ("--method ett --dataset cifar-fs", "cifar-fs", "cifar_fs"),
        ("--method ett --benchmark cifar_fs", "Unknown benchmark", "'cifar-fs'"),
        ("--method ett --backbone vit_smal", "Unknown backbone", "'vit_small'"),
        ("--method ett --pipeline pmf_cifar", "Unknown pipeline", "'pmf-cifar'"),
        ("--method ett --device cuda:99", "no device cuda:99", "--device auto"),
        ("--method ett --precision fp16", "Unknown precision", "bf16"),
        ("--method ett --checkpoint nowhere", "not a checkpoint", "fsbench train"),
        ("--method ett --backbone resnet18 --checkpoint random", "not a ResNet", "--backbone vit_small"),
        ("--method tsa --backbone test_vit --checkpoint random", "3×3 convolutions", "--backbone resnet18"),
    ],
)
def test_a_mistake_gets_its_cause_and_its_mend(cli, line, cause, mend):
    code, out, err = cli(f"run {line}")
    assert (code, out) == (1, "")
    assert cause in err
    assert mend in err
    assert len(err) < 600


def test_a_tilde_that_no_shell_expanded_is_the_home_folder(cli, monkeypatch, tmp_path):
    """As in `--out=~/results`, and in every path given from Python."""
    torch.save(fsbench.load_backbone("conv4", "random").backbone.net.state_dict(), tmp_path / "net.pth")
    Path(tmp_path, "split.json").write_text('{"val": ["0", "1"], "test": ["2", "3"]}')
    monkeypatch.setenv("HOME", str(tmp_path))
    task = "--method ~/mine.py --checkpoint ~/net --image-size 16 --dataset digits --class-split ~/split.json"
    task += " --protocol 2w1s --episodes 2"
    for line in (
        "new ~/mine",
        "import ~/net.pth --backbone conv4 --out ~/net",
        f"tune {task} --grid temperature=1 --out ~/tuning",
        "data show digits --image-size 8 --out ~/sheet.png",
    ):
        assert cli(line)[0] == 0
    (settings,) = tmp_path.glob("tuning/*.toml")
    assert cli(f"run {task} --settings ~/tuning/{settings.name} --out ~/results")[0] == 0
    assert cli("plot cost ~/results --out ~/cost.png")[0] == 0
    (file,) = tmp_path.glob("results/*.json")
    assert fsbench.Result.load(f"~/results/{file.name}").method == "mine"
    Path(tmp_path, "clone/leaderboards/benchmarks").mkdir(parents=True)
    Path(tmp_path, "clone/methods").mkdir()
    assert cli("leaderboard build --checkout ~/clone --out ~/site")[0] == 0
    assert not Path("~").exists()


@pytest.fixture
def dead_hub():
    """An environment whose Hub is a local port that refuses connections."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        yield os.environ | {"HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}"}


def test_an_unreachable_hub_is_explained(dead_hub, tmp_path):
    done = command("run", "--method", "ett", env=dead_hub | {"HF_HUB_CACHE": str(tmp_path)})
    assert done.returncode == 1
    assert "Hub cannot be reached" in done.stderr
    assert "--download-only" in done.stderr
    assert "Traceback" not in done.stderr


def test_the_main_job_runs_offline_once_downloaded_and_ett_gains(cli, dead_hub):
    assert cli("run --method ett --backbone vit_small --download-only")[0] == 0
    assert not Path("results").exists()
    done = command(
        "run",
        "--method",
        "ett",
        "--method",
        "protonet",
        "--backbone",
        "vit_small",
        "--episodes",
        "3",
        "--json",
        env=dead_hub,
    )
    ett, protonet = json.loads(done.stdout)
    assert ett["accuracy"] > protonet["accuracy"] > 60
