"""Notes and progress, on stderr. Under `torchrun`, the first worker speaks for all."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

LOG_SECONDS = 30
"""How often progress is reported where stderr is not a terminal."""


def is_first_worker() -> bool:
    return os.environ.get("RANK", "0") == "0"


def note(message: str) -> None:
    if is_first_worker():
        print(message, file=sys.stderr, flush=True)


@contextmanager
def progress(description: str, total: int, done: int = 0) -> Iterator[Callable[[int], None]]:
    """Show progress with the time left. Yields a function to call with each count of newly finished items."""
    if sys.stderr.isatty() and is_first_worker():
        from rich import progress as bars
        from rich.console import Console

        columns = (
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(),
            bars.MofNCompleteColumn(),
            bars.TimeRemainingColumn(),
        )
        with bars.Progress(*columns, console=Console(stderr=True), transient=True, speed_estimate_period=3600) as bar:
            task = bar.add_task(description, total=total, completed=done)
            yield lambda count: bar.advance(task, count)
        return

    started = reported = time.monotonic()
    finished = 0

    def advance(count: int) -> None:
        nonlocal finished, reported
        finished += count
        now = time.monotonic()
        if finished and now - reported >= LOG_SECONDS:
            left = timedelta(seconds=round((now - started) / finished * (total - done - finished)))
            note(f"{description}: {done + finished}/{total}, {left} left")
            reported = now

    yield advance
