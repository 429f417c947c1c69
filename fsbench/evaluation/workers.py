"""The processes that `torchrun` starts, among which a run shares out its work."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import distributed

Value = TypeVar("Value")


@dataclass(frozen=True)
class Workers:
    rank: int = 0
    count: int = 1

    @classmethod
    def join(cls) -> "Workers":
        if int(os.environ.get("WORLD_SIZE", 1)) == 1:
            return ALONE
        if not distributed.is_initialized():
            distributed.init_process_group("gloo", timeout=timedelta(days=7))  # shares of a long run end far apart
        return cls(distributed.get_rank(), distributed.get_world_size())

    def device(self, name: str) -> str:
        """The local worker's own GPU, unless `name` picks one."""
        if self.count > 1 and name in ("auto", "cuda") and torch.cuda.is_available():
            return f"cuda:{os.environ.get('LOCAL_RANK', 0)}"
        return name

    def gather(self, value: Value) -> list[Value]:
        """Every worker's value, by rank. Waits for them all."""
        values: list[Any] = [value] * self.count
        if self.count > 1:
            distributed.all_gather_object(values, value)
        return values

    @contextmanager
    def failing_together(self, kind: type[Exception]) -> Iterator[None]:
        """If the block raises `kind` in any worker, all raise it once all are through, and so they stay in step."""
        own = None
        try:
            yield
        except kind as error:
            own = error
        for failure in (own, *self.gather(own)):
            if failure:
                raise failure


def own_cores() -> int:
    """This worker's share of its machine's cores, as far as they help to feed a GPU."""
    from joblib import cpu_count

    return min(16, max(1, cpu_count() // int(os.environ.get("LOCAL_WORLD_SIZE", 1))))


ALONE = Workers()
