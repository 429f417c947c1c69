"""Where and how a backbone computes."""

import ctypes
import platform
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Literal, TypeVar

import torch

from fsbench.errors import FsbenchError, unknown
from fsbench.progress import note

Value = TypeVar("Value")


@dataclass
class Runtime:
    """The defaults are the reference: plain, eager fp32 on the CPU."""

    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    precision: Literal["fp32", "bf16"] = "fp32"
    tuned: bool = False
    """Whether fast paths are on. They change nothing but rounding."""
    chunk_pixels: int = 2**62
    """A batch passes through the backbone in chunks of about this many pixels."""
    activation_bytes: int = 2**62
    """Activations beyond this are not kept for the backward pass, but computed again."""

    @classmethod
    def choose(cls, device: str = "auto", precision: str = "auto") -> "Runtime":
        """The tuned runtime for this machine."""
        if precision not in ("auto", "fp32", "bf16"):
            raise unknown("precision", precision, ["auto", "fp32", "bf16"])
        place = _device(device)
        bf16 = precision == "bf16" or (precision == "auto" and _has_bf16(place))
        if place.type == "cuda":
            torch.cuda.set_device(place)
            torch.backends.cudnn.allow_tf32 = False  # on by default, which would make fp32 convolutions less than fp32
            images, memory = 256, torch.cuda.mem_get_info(place)[0] // 2
        else:
            _keep_freed_memory()
            images, memory = 16, 4 * 2**30
        return cls(place, "bf16" if bf16 else "fp32", True, images * 224**2, memory)

    @property
    def dtype(self) -> torch.dtype:
        return torch.bfloat16 if self.precision == "bf16" else torch.float32

    def autocast(self) -> AbstractContextManager[object]:
        """Autocast without its weight cache, which would hide an optimiser's updates from the forward pass."""
        if self.precision == "fp32":
            return nullcontext()
        return torch.autocast(self.device.type, self.dtype, cache_enabled=False)

    def within_memory(self, work: Callable[[], Value]) -> Value:
        """Do `work`. Each time that it runs out of memory, halve the chunks and begin it again."""
        while True:
            try:
                return work()
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
                self.chunk_pixels //= 2
                self.activation_bytes //= 2
                if self.chunk_pixels < 32**2:
                    raise FsbenchError(
                        f"The method does not fit in the memory of {self.device}, even an image at a time. "
                        "Free the device, or use a smaller backbone."
                    ) from error
            note(f"{self.device} ran out of memory. Going on with smaller chunks.")

    def seed(self, seed: int) -> None:
        """Seed the CPU's generator and the device's."""
        torch.default_generator.manual_seed(seed)
        if self.device.type in ("cuda", "mps"):
            torch.get_device_module(self.device).manual_seed(seed)


def is_out_of_memory(error: RuntimeError) -> bool:
    return isinstance(error, torch.OutOfMemoryError) or "MPS backend out of memory" in str(error)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed the CPU's generator for this block, and then put the caller's back."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def _device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    kind, _, index = name.partition(":")
    counts = {"cpu": lambda: 1, "cuda": torch.cuda.device_count, "mps": torch.mps.device_count}
    if kind not in counts or not (index or "0").isdecimal():
        raise unknown("device", name, ["auto", "cpu", "cuda", "cuda:N", "mps"])
    if int(index or 0) >= counts[kind]():
        raise FsbenchError(
            f"This machine has no device {name}: torch sees {counts[kind]()}. "
            "Use --device auto, and under torchrun at most one process for each GPU."
        )
    return torch.device(kind) if kind == "cpu" else torch.device(kind, int(index or 0))


def _has_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def _keep_freed_memory() -> None:
    """Stop glibc from handing each step's activations back to the system, only to fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 2**31 - 1)
        libc.mallopt(mmap_threshold, 32 * 2**20)
