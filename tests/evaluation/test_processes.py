"""Real processes: killed, side by side, and under torchrun."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from fsbench import Result
from fsbench.evaluation.journal import Journal
from tests.helpers import TINY_ARGS, interruptible, run_tiny, write_method

EPISODES = 12
ARGUMENTS = ["run", *TINY_ARGS, "--dataset", "digits", "--protocol", "3w2s3q", "--episodes", str(EPISODES)]
TORCHRUN = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
TORCHRUN += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
COUNTING = """
    def encode(self, model, images):
        with open("encoded", "a") as log:
            print(len(images), file=log)
        return model(images)

from fsbench.evaluation import features
features.EXCHANGE_BYTES = 1000 if "RANK" in os.environ else features.EXCHANGE_BYTES
"""


@pytest.fixture
def method():
    """It is random, logs each episode, and hangs in its process's fifth while a file says so."""
    return write_method(
        "slow",
        """
        if len(support.labels) == 6:
            with open("log", "a") as log:
                print(os.getpid(), file=log)
            if os.path.exists("hang") and next(calls) == 4:
                open("hanging", "w").close()
                time.sleep(600)
        head = fsbench.nearest_centroid(support)
        return lambda queries: head(queries) + torch.rand(len(queries), support.ways)
        """,
        top="import itertools, os, time\ncalls = itertools.count()",
    )


def start(*arguments, launcher=()):
    return subprocess.Popen(
        [sys.executable, *launcher, "-m", "fsbench", *ARGUMENTS, *arguments],
        stdout=subprocess.PIPE,
        preexec_fn=interruptible,
    )


def kill_midway(method, how=signal.SIGKILL):
    Path("hang").touch()
    process, deadline = start("--method", method), time.monotonic() + 300
    while not Path("hanging").exists():
        assert process.poll() is None
        assert time.monotonic() < deadline
        time.sleep(0.05)
    process.send_signal(how)
    process.communicate()
    assert process.returncode != 0
    for file in ("hang", "log"):
        Path(file).unlink()


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_run_resumes_where_it_was_with_the_same_result(method, how):
    kill_midway(method, how)
    assert not list(Path("results").glob("*.json"))
    (resumed,) = run_tiny(method, episodes=EPISODES, out="results")
    assert len(Path("log").read_text().split()) == EPISODES - 4
    assert resumed.episode_accuracies == run_tiny(method, episodes=EPISODES, force=True)[0].episode_accuracies
    assert not list(Path("results/.progress").iterdir())


def test_torchrun_resumes_a_lone_run_and_gives_its_result(method):
    kill_midway(method)
    output, _ = start(
        "--method", method, "--method", "deepemd", "--set", "passes=0", "--json", launcher=TORCHRUN
    ).communicate()
    workers = Path("log").read_text().split()
    assert sorted(map(workers.count, set(workers))) == [4, 4]
    alone = run_tiny([method, "deepemd"], episodes=EPISODES, settings={"passes": 0}, force=True)
    assert [each["episode_accuracies"] for each in json.loads(output)] == [each.episode_accuracies for each in alone]


def test_a_killed_worker_costs_only_its_episode_and_a_lone_process_resumes(method):
    """Both workers hang in their fifth episode, and one is killed. Each image is encoded by one of them alone."""
    with Path(method).open("a") as file:
        file.write(COUNTING)
    Path("hang").touch()
    process, deadline = start("--method", method, launcher=TORCHRUN), time.monotonic() + 300
    while not Path("log").exists() or len(workers := Path("log").read_text().split()) < 10:
        assert process.poll() is None
        assert time.monotonic() < deadline
        time.sleep(0.05)
    os.kill(int(workers[0]), signal.SIGKILL)
    process.communicate()
    assert process.returncode != 0
    assert len(Path("encoded").read_text().split()) == 4  # about 90 images a worker, in batches of 64
    for file in ("hang", "log"):
        Path(file).unlink()
    (resumed,) = run_tiny(method, episodes=EPISODES, out="results")
    assert len(Path("log").read_text().split()) == EPISODES - 8
    assert resumed.episode_accuracies == run_tiny(method, episodes=EPISODES, force=True)[0].episode_accuracies


def test_a_trial_that_diverges_in_one_worker_is_lost_for_both():
    adapt = """
        head = fsbench.nearest_centroid(support)
        return lambda queries: head(queries) / (1 if os.environ.get("RANK") != "1" else self.divisor)
    """
    file = write_method("brittle", adapt, top="import os", body="divisor: float = 1")
    Path("split.json").write_text('{"val": ["0", "1", "2"], "test": ["3", "4", "5"]}')
    line = f"-m fsbench tune --method {file} --class-split split.json --grid divisor=1,0,2 --json".split()
    trials = json.loads(subprocess.check_output([sys.executable, *TORCHRUN, *line, *ARGUMENTS[1:]]))["trials"]
    (alone,) = run_tiny(episodes=EPISODES, split="val", class_split="split.json", force=True)
    assert [each["accuracies"]["digits:split"] for each in trials] == [alone.accuracy, None, alone.accuracy]


def test_two_runs_at_once_share_a_cache_and_a_folder(method):
    twins = [start("--method", method, "--json") for _ in range(2)]
    first, second = (json.loads(twin.communicate()[0])[0] for twin in twins)
    (file,) = Path("results").glob("*.json")
    assert first["episode_accuracies"] == second["episode_accuracies"] == Result.load(file).episode_accuracies


def test_torn_and_altered_lines_of_a_journal_count_as_not_done(tmp_path):
    journal = Journal(tmp_path)
    for index in range(3):
        journal.append({index: 50.0 + index}, 1.0)
    (file,) = tmp_path.iterdir()
    file.write_text(file.read_text().replace("51.0", "91.0")[:-5])
    assert Journal(tmp_path).read() == ({0: 50.0}, 1.0)
