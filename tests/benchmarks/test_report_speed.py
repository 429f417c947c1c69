"""`fsbench table` on 100 results, as a whole command, against the imports that it avoids."""

import subprocess
import sys
import time
from pathlib import Path

from tests.reports.make import result


def test_a_table_of_100_results_is_quicker_than_importing_torch(benchmark):
    for method in range(25):
        for dataset in ("cifar_fs", "fc100"):
            for protocol in ("5w1s", "5w5s"):
                result(f"m{method}", 50 + method, episodes=2000, dataset=dataset, protocol=protocol).save(
                    Path("results")
                )
    command = [sys.executable, "-m", "fsbench", "table", "results", "--costs", "--published"]
    printed = benchmark.pedantic(subprocess.check_output, [command], rounds=3)
    assert b"m24" in printed

    started = time.perf_counter()
    subprocess.run([sys.executable, "-c", "import torch"], check=True)
    baseline, ours = time.perf_counter() - started, benchmark.stats["median"]
    print(f"\ntable: {ours:.2f} s, {ours / baseline:.2f} of the time to import torch")
    assert ours < baseline
