"""Commands as whole processes, against the import of torch: most avoid it, and the others can be no quicker."""

import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from tests.helpers import command
from tests.reports.make import result

import_torch = partial(subprocess.run, [sys.executable, "-c", "import torch"], check=True)
import_timm = partial(subprocess.run, [sys.executable, "-c", "import timm"], check=True)


def second_time(line):
    """The command, with whatever it caches already there."""
    again = partial(command, *line.split(), check=True)
    again()
    return again


@pytest.fixture
def hundred_results():
    for method in range(25):
        for dataset in ("cifar_fs", "fc100"):
            for protocol in ("5w1s", "5w5s"):
                each = result(f"m{method}", 50 + method, episodes=2000, dataset=dataset, protocol=protocol)
                each.save(Path("results"))


def test_help(versus):
    assert versus(second_time("--help"), import_torch)["default"] > 2


def test_new(versus):
    assert versus(partial(command, "new", "mine", check=True), import_torch)["default"] > 2


def test_a_table_of_100_results(versus, hundred_results):
    table = second_time("table results --costs --published")
    assert "m24" in table().stdout
    assert versus(table, import_torch)["default"] > 1


@pytest.mark.parametrize(
    "line",
    ["compare results", "plot cost results", "leaderboard show", "leaderboard build", "episodes --dataset digits"],
)
def test_a_command_without_a_model(versus, hundred_results, line):
    assert versus(second_time(line), import_timm)["default"] > 1


@pytest.mark.parametrize("line", ["list methods", "check protonet", "leaderboard verify"])
def test_a_command_that_loads_methods(versus, line):
    assert versus(second_time(line), import_timm)["default"] > 0.5


def test_a_run_on_cached_features(versus):
    command("run", "--method", "protonet", check=True)
    run = partial(command, "run", "--method", "protonet", "--out", "again", check=True)
    assert versus(run, import_timm)["default"] > 0.5
