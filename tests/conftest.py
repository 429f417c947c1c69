import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from fsbench.cli import main

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")

REAL_DATA = os.environ.get("FSBENCH_DATA")


@pytest.fixture(autouse=True)
def isolated(tmp_path_factory, monkeypatch):
    """Each test starts with an empty cache, no local data sets and an empty working folder."""
    monkeypatch.setenv("FSBENCH_CACHE", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.delenv("FSBENCH_DATA", raising=False)
    monkeypatch.setattr(sys, "path", sys.path[:])
    monkeypatch.chdir(tmp_path_factory.mktemp("cwd"))


@pytest.fixture(scope="session")
def real_data_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("real-data-cache")


@pytest.fixture
def real_data(isolated, real_data_cache, monkeypatch):
    """The folder of real data sets. Tests that use it share one cache, so each data set is indexed once."""
    if not REAL_DATA:
        pytest.skip("FSBENCH_DATA is not set")
    monkeypatch.setenv("FSBENCH_DATA", REAL_DATA)
    monkeypatch.setenv("FSBENCH_CACHE", str(real_data_cache))
    return Path(REAL_DATA)


@pytest.fixture
def reference():
    """The folder of outputs of the authors' implementations."""
    if not os.environ.get("FSBENCH_REFERENCE"):
        pytest.skip("FSBENCH_REFERENCE is not set")
    return Path(os.environ["FSBENCH_REFERENCE"])


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run a command line in this process. Gives the exit code, stdout and stderr."""

    def run(line, *more):
        monkeypatch.setattr(sys, "argv", ["fsbench", *line.split(), *more])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code or 0, *capsys.readouterr()

    return run
