"""The processes that `torchrun` starts, among which a run shares out its work."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import distributed

from fsbench.errors import DivergedError

Value = TypeVar("Value")


@dataclass(frozen=True)
class Workers:
    rank: int = 0
    count: int = 1
    fail_together: bool = False
    """Otherwise a worker whose method diverges raises at once, and torchrun stops the others."""

    @classmethod
    def join(cls, fail_together: bool = False) -> "Workers":
        if int(os.environ.get("WORLD_SIZE", 1)) == 1:
            return ALONE
        if not distributed.is_initialized():
            distributed.init_process_group("gloo", timeout=timedelta(days=7))  # shares of a long run end far apart
        return cls(distributed.get_rank(), distributed.get_world_size(), fail_together)

    @property
    def leads(self) -> bool:
        """Whether this is the worker that writes."""
        return self.rank == 0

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
    def scoring(self) -> Iterator[None]:
        """With `fail_together`, a divergence in any worker's block is raised in all, once all are through."""
        if not self.fail_together:
            yield
            return
        own = None
        try:
            yield
        except DivergedError as error:
            own = error
        for failure in (own, *self.gather(own)):
            if failure:
                raise failure


def own_cores() -> int:
    """This worker's share of its machine's cores, as far as they help to feed a GPU."""
    from joblib import cpu_count

    return min(16, max(1, cpu_count() // int(os.environ.get("LOCAL_WORLD_SIZE", 1))))


ALONE = Workers()
