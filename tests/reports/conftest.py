import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture
def clone(isolated, tmp_path, monkeypatch):
    """The working folder is a copy of the repository's methods and benchmarks, with no entries."""
    root = tmp_path / "clone"
    for folder in ("methods", "baselines", "leaderboards/benchmarks"):
        shutil.copytree(ROOT / folder, root / folder, ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.chdir(root)
    return root


@pytest.fixture
def enter(clone):
    """Put results on the clone's leaderboard, unchecked."""
    return lambda *results: [each.save(clone / "leaderboards" / "results" / "any") for each in results]
