"""Counting the multiply-adds of whatever runs."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.optim.optimizer import register_optimizer_step_post_hook
from torch.overrides import TorchFunctionMode
from torch.utils.flop_counter import FlopCounterMode

Shape = Sequence[int]
UNSEEN = {"bilinear", "cholesky", "cholesky_inverse", "cholesky_solve", "det", "inverse", "logdet", "lstm", "pinverse"}
UNSEEN |= {"qr", "slogdet", "svd"}
"""What the counter misses, besides torch.linalg and torch.fft."""


def _vector_product(first: Shape, *_: object, **__: object) -> int:
    return 2 * math.prod(first)


def _distances(first: Shape, *_: object, out_shape: Shape, **__: object) -> int:
    return 2 * math.prod(out_shape) * first[-1]


def _convolution_gradients(output: Shape, image: Shape, kernel: Shape, *options: Any, **_: object) -> int:
    """Each gradient costs one forward pass. torch's own formula forgets the groups."""
    transposed, wanted = options[4], options[7]
    places = math.prod((image if transposed else output)[2:])
    return 2 * image[0] * places * math.prod(kernel) * sum(wanted[:2])


class Count(TorchFunctionMode):
    """The multiply-adds of matrix products and convolutions so far, the weights optimised, and work out of sight."""

    def __init__(self) -> None:
        super().__init__()
        aten = torch.ops.aten
        extra: dict[Any, Any] = {
            aten.mv: _vector_product,
            aten.dot: _vector_product,
            aten.convolution_backward: _convolution_gradients,
        }
        extra |= {aten._cdist_forward: _distances, aten._euclidean_dist: _distances}
        self.flops = FlopCounterMode(display=False, custom_mapping=extra)
        self.skipped_macs = 0
        self.optimised: set[torch.Tensor] = set()
        self.differentiated = 0
        self.unseen: set[str] = set()

    @property
    def macs(self) -> int:
        return self.flops.get_total_flops() // 2 + self.skipped_macs

    @property
    def trainable(self) -> int:
        """The numbers that optimisers updated or, without one, the most that `autograd.grad` was asked about."""
        return sum(each.numel() for each in self.optimised) or self.differentiated

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(func, "__name__", "")
        if name in ("numpy", "__array__"):
            self.unseen.add("work outside torch")
        elif func is torch.autograd.grad:
            self.differentiated = max(self.differentiated, sum(each.numel() for each in args[1]))
        elif name in UNSEEN:
            self.unseen.add(f"torch.{name}")
        elif name.startswith(("linalg_", "fft_")) and not name.endswith(("norm", "matmul", "vecdot")):
            self.unseen.add("torch." + name.replace("_", ".", 1))
        return func(*args, **(kwargs or {}))

    def record(self, optimizer: torch.optim.Optimizer, *_: object) -> None:
        self.optimised.update(p for group in optimizer.param_groups for p in group["params"] if p.grad is not None)


_active: ContextVar[Count | None] = ContextVar("count", default=None)


@contextmanager
def counting() -> Iterator[Count]:
    count = Count()
    token = _active.set(count)
    try:
        # Attention runs as plain products, because the counter misses fused kernels.
        with register_optimizer_step_post_hook(count.record), sdpa_kernel(SDPBackend.MATH), count.flops, count:
            yield count
    finally:
        _active.reset(token)


def repeat(times: int) -> Iterator[int]:
    """`range(times)` for a loop whose rounds cost the same. While counting, one round stands for them all."""
    count = _active.get()
    if count is None or times == 0:
        yield from range(times)
    else:
        before = count.macs
        yield 0
        count.skipped_macs += (count.macs - before) * (times - 1)
