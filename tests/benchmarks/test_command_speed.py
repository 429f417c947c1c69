"""Commands that need no model, as whole processes, against the import of torch that they avoid."""

import subprocess
import sys
from functools import partial
from pathlib import Path

from tests.helpers import command
from tests.reports.make import result

import_torch = partial(subprocess.run, [sys.executable, "-c", "import torch"], check=True)


def test_help(versus):
    assert versus(lambda: command("--help", check=True), import_torch)["default"] > 2


def test_a_table_of_100_results(versus):
    for method in range(25):
        for dataset in ("cifar_fs", "fc100"):
            for protocol in ("5w1s", "5w5s"):
                each = result(f"m{method}", 50 + method, episodes=2000, dataset=dataset, protocol=protocol)
                each.save(Path("results"))
    table = partial(command, "table", "results", "--costs", "--published", check=True)
    assert "m24" in table().stdout
    assert versus(table, import_torch)["default"] > 1
