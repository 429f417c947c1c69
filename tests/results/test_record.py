import getpass
import json
import socket
from pathlib import Path

import pytest

from fsbench import FsbenchError, Result
from fsbench.results import mean_interval
from tests.helpers import run_tiny


def test_interval_of_a_worked_example():
    assert mean_interval([80, 60, 90, 70]) == pytest.approx((75, 20.54), abs=0.005)
    assert mean_interval([80]) == (80, None)


def test_a_record_survives_saving_and_names_nobody(tmp_path):
    (result,) = run_tiny(out=tmp_path)
    (file,) = tmp_path.glob("*.json")
    assert Result.load(file) == result
    text = file.read_text()
    for private in (str(tmp_path), str(Path.home()), f'"{getpass.getuser()}"', f'"{socket.gethostname()}"'):
        assert private not in text
    assert json.loads(text).keys() >= {
        *("format", "method", "backbone", "dataset", "split", "protocol", "episodes", "seed", "episode_hash"),
        *("accuracy", "ci95", "episode_accuracies", "pipeline", "image_size", "precision"),
    }


@pytest.mark.parametrize("content", ['{"format": 1, "meth', '{"format": 99}', "[]"])
def test_a_bad_file_is_named(tmp_path, content):
    (tmp_path / "bad.json").write_text(content)
    with pytest.raises(FsbenchError, match=r"bad\.json"):
        Result.load(tmp_path / "bad.json")
